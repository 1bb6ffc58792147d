# Shared by run.sh, test.sh and CI. Everything here prints to standard error only.
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}

have() { command -v "$1" >/dev/null; }

# Each argument is PACKAGE:PROOF, where the proof is a command or a header. Installs the missing
# packages if there is apt. If that is not possible, CMake fetches the libraries instead.
need() {
  local missing=() entry proof as_root=()
  for entry in "$@"; do
    proof=${entry#*:}
    have "$proof" || [[ -e /usr/include/$proof || -e /usr/local/include/$proof ]] || missing+=("${entry%%:*}")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then as_root=(sudo); fi
  if have apt-get && { ((EUID == 0)) || have sudo; }; then
    echo "Installing with apt: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" &&
      return 0
  fi
  echo "Not installed: ${missing[*]}. CMake will fetch the libraries among them."
} >&2 </dev/null

need_to_build() {
  need g++:"${CXX:-c++}" cmake:cmake make:make git:git libfmt-dev:fmt/format.h nlohmann-json3-dev:nlohmann/json.hpp \
    libutfcpp-dev:utf8cpp/utf8.h libcli11-dev:CLI/CLI.hpp libeigen3-dev:eigen3/Eigen/Core zlib1g-dev:zlib.h
  if ! have cmake || ! have "${CXX:-c++}"; then
    echo "roofline needs CMake 3.21 or later and a C++20 compiler." >&2
    exit 2
  fi
}
