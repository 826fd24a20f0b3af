# npm trusts this file by its name: see docs/releasing.md.
name: Build, test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

# Two runs never publish one tag at the same time.
concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: node:22-bookworm
      # The tests mount file systems and trace processes, and need a process 1 that reaps.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: |
          # Git refuses to clone a repository that another user owns.
          chown -R root: .
          .github/install-rust.sh
          PATH="$HOME/.cargo/bin:$PATH" .ci/run

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: tools
          create-args: cargo-deny
      - run: .github/install-rust.sh
      - run: micromamba run -n tools cargo-deny --locked check advisories

  minimum-rust:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --no-self-update
          cargo "+$version" check --locked --all-targets

  build:
    name: build ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy: &platforms
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04, image: quay.io/pypa/manylinux_2_28_x86_64 }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm, image: quay.io/pypa/manylinux_2_28_aarch64 }
          - { platform: linux-x64-musl, runner: ubuntu-24.04, image: "node:22-alpine" }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm, image: "node:22-alpine" }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2025 }
    env:
      IMAGE: ${{ matrix.image }}
      # The C code would otherwise be built for the runner's own macOS.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - name: Build and test
        run: |
          # shellcheck disable=SC2016 # The platform's shell expands it.
          .github/on-platform.sh '.github/install-rust.sh; PATH="$HOME/.cargo/bin:$PATH" npm test'
      - name: The binary needs no Visual C++ runtime
        if: runner.os == 'Windows'
        run: test "$(grep -aci 'vcruntime[0-9_]*\.dll' pooled-download.win32-x64-msvc.node)" = 0
      - uses: actions/upload-artifact@v7
        with:
          name: build-${{ matrix.platform }}
          path: pooled-download.${{ matrix.platform }}.node
          if-no-files-found: error
          overwrite: true
      - uses: actions/upload-artifact@v7
        if: matrix.platform == 'linux-x64-gnu'
        with:
          name: build-loader
          path: binding.js
          if-no-files-found: error
          overwrite: true

  stage:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 24
      - uses: actions/download-artifact@v8
        with:
          pattern: build-*
          path: artifacts
          merge-multiple: true
      - name: The tag names this version
        if: github.ref_type == 'tag'
        run: test "v$(node -p "require('./package.json').version")" = "$GITHUB_REF_NAME"
      - run: |
          npm ci --ignore-scripts
          npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          node scripts/stage-release.js
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: packages
          if-no-files-found: error
          overwrite: true

  download:
    name: download on ${{ matrix.platform }}
    needs: stage
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    strategy: *platforms
    env:
      IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - uses: actions/download-artifact@v8
        with:
          name: packages
          path: packages
      - name: Install the packages and download with them
        run: .github/on-platform.sh 'node __test__/install/try-release.js ${{ matrix.platform }}'

  publish:
    if: github.ref_type == 'tag'
    needs: [ci, advisories, minimum-rust, download]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    environment: npm
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
      # Its npm is new enough for trusted publishing, which needs 11.5.1.
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v8
        with:
          name: packages
          path: packages
      - run: node scripts/publish-release.js packages
