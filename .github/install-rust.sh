#!/bin/sh
# Installs the latest stable Rust into ~/.cargo/bin, on a runner or in a container.
set -eu

[ ! -e /etc/alpine-release ] || apk add --no-cache build-base curl linux-headers
if command -v rustup > /dev/null; then
  rustup update stable --no-self-update
  rustup default stable
else
  curl --proto '=https' --tlsv1.2 -sSf -o /tmp/rustup-init.sh https://sh.rustup.rs
  sh /tmp/rustup-init.sh -y --profile minimal --component clippy,rustfmt
fi
