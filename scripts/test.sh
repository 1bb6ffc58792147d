#!/usr/bin/env bash
# Builds everything and runs the tests. Arguments go to CMake, such as -DROOFLINE_WERROR=ON.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

need_to_build
need libgtest-dev:gtest/gtest.h libgmock-dev:gmock/gmock.h
cd "$root"
cmake --preset release -DROOFLINE_TESTS=ON "$@"
cmake --build --preset release --parallel "$jobs"
ctest --preset release --parallel "$jobs"
