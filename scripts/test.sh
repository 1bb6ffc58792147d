#!/usr/bin/env bash
# Builds everything and runs the tests. --no-python leaves out those that need Python and PyTorch.
# Other arguments go to CMake, such as -DROOFLINE_WERROR=ON.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

with_python=ON
options=()
for argument in "$@"; do
  if [[ $argument == --no-python ]]; then with_python=OFF; else options+=("$argument"); fi
done

need_to_build_tests
cd "$root"
if [[ $with_python == ON ]]; then
  need_python
  options+=(-DPython_EXECUTABLE="$python")
  need_python_tests & # while the compiler works
fi
cmake --preset release -DROOFLINE_TESTS=ON -DROOFLINE_PYTHON=$with_python "${options[@]}"
cmake --build --preset release --parallel "$jobs"
if [[ $with_python == ON ]]; then wait $!; fi
ctest --preset release --parallel "$jobs"
