#!/usr/bin/env bash
# Builds build/gpu/roofline-check-gpu, one program with every check that needs a GPU, and runs it with these arguments.
# Without a GPU it exits with 3, and the program can be copied to a machine that has one.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

need_to_build_tests
need_python
build=$root/build/gpu
# The other machine may have another Python, so nanobind's backend for each version goes along.
pip_install nanobind-backend
for version in 3.10 3.11 3.12 3.13 3.14; do
  pip_install nanobind-backend --upgrade --no-compile --only-binary :all: --python-version $version --target "$build/backend"
  mkdir -p "$build/python" && cp -R "$build/backend/nanobind_backend" "$build/python"
done

cmake -S "$root" --preset gpu -DPython_EXECUTABLE="$python" >&2 || exit 2
cmake --build "$build" --target roofline_check_gpu --parallel "$jobs" >&2 || exit 2
echo "Built $build/roofline-check-gpu, which can be copied to another machine." >&2
exec "$build/roofline-check-gpu" "$@"
