#!/usr/bin/env bash
# Runs a shell command in the checkout: inside the container $IMAGE, or on the runner itself if that is empty.
set -euo pipefail

[[ ${IMAGE:-} ]] || exec sh -ec "$1"

mounts=(--volume "$PWD:/checkout")
if [[ $IMAGE == *alpine* ]]; then
  prepare=true
else
  # The image has no Node, so it borrows the runner's. A binary that works here works wherever Node does.
  mounts+=(--volume "$(dirname "$(dirname "$(command -v node)")"):/opt/node:ro")
  # shellcheck disable=SC2016 # The container's shell expands it.
  prepare='PATH=/opt/node/bin:$PATH; test "$(getconf GNU_LIBC_VERSION)" = "glibc 2.28"'
fi
exec docker run --rm --init --env CI "${mounts[@]}" --workdir /checkout "$IMAGE" sh -ec "$prepare; $1"
