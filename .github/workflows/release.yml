name: Build, test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          # The glibc builds come from an old image, so that they load on old systems.
          - { platform: linux-x64-gnu, runner: ubuntu-24.04, image: "node:22-bullseye" }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm, image: "node:22-bullseye" }
          - { platform: linux-x64-musl, runner: ubuntu-24.04, image: "node:22-alpine" }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm, image: "node:22-alpine" }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2025 }
    steps:
      - uses: actions/checkout@v5

      - name: Build and test in a container
        if: matrix.image
        env:
          IMAGE: ${{ matrix.image }}
        run: |
          docker run --rm --interactive --volume "$PWD:/checkout" --workdir /checkout "$IMAGE" sh -e <<'END'
          if [ -e /etc/alpine-release ]; then
            apk add --no-cache build-base curl
            export RUSTFLAGS="-C target-feature=-crt-static"
          fi
          curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal
          . "$HOME/.cargo/env"
          npm test < /dev/null
          END

      - uses: actions/setup-node@v5
        if: ${{ !matrix.image }}
        with:
          node-version: 22
      - name: Build and test
        if: ${{ !matrix.image }}
        shell: bash
        run: |
          rustup update stable --no-self-update
          npm test

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          if-no-files-found: error
          path: pooled-download.${{ matrix.platform }}.node
      - uses: actions/upload-artifact@v4
        if: matrix.platform == 'linux-x64-gnu'
        with:
          name: loader
          if-no-files-found: error
          path: binding.js

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v5
        with:
          path: artifacts
          merge-multiple: true
      - name: Stage the packages
        run: |
          test "v$(node -p "require('./package.json').version")" = "$GITHUB_REF_NAME"
          npm ci --ignore-scripts
          npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          node scripts/stage-release.js
      - name: Publish them, the main one last
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for package in ./npm/* .; do
            npm publish "$package" --provenance --access public
          done
