#!/usr/bin/env bash
# Builds the CLI if it is out of date, and runs it. With no arguments, places one transformer layer.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

need_to_build
build=$root/build/release
mkdir -p "$build"
[[ -x $build/roofline ]] || echo "Building roofline; this takes a few minutes." >&2
if ! {
  { [[ -e $build/Makefile || -e $build/build.ninja ]] || cmake -S "$root" --preset release -DROOFLINE_TESTS=OFF; } &&
    cmake --build "$build" --target roofline_cli --parallel "$jobs"
} >"$build/build.log" 2>&1 </dev/null; then
  cat "$build/build.log" >&2
  exit 2
fi

if (($# == 0)); then
  echo "One layer of Llama 3 8B, on a prompt of 2048 tokens:"
  set -- ops "$root/examples/llama_layer.csv" -d h100-sxm
fi
exec "$build/roofline" "$@"
