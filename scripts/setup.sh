# Shared by run.sh, test.sh and CI. Everything here prints to standard error only.
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}

have() { command -v "$1" >/dev/null; }

# CMake reads the launcher when it first configures a folder. With a base folder, build folders share their objects.
use_ccache() {
  have ccache || return 0
  export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER:-ccache} CCACHE_BASEDIR=$root
  export CCACHE_DEPEND=1 # spares a run of the preprocessor for each miss
}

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
  need g++:"${CXX:-c++}" cmake:cmake ninja-build:ninja git:git libfmt-dev:fmt/format.h nlohmann-json3-dev:nlohmann/json.hpp \
    libutfcpp-dev:utf8cpp/utf8.h libcli11-dev:CLI/CLI.hpp libeigen3-dev:eigen3/Eigen/Core zlib1g-dev:zlib.h \
    libsqlite3-dev:sqlite3.h
  if ! have cmake || ! have "${CXX:-c++}"; then
    echo "roofline needs CMake 3.24 or later and a C++20 compiler." >&2
    exit 2
  fi
  use_ccache
  # Make would compile one library after another. A folder that is already configured keeps its generator.
  if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
}

need_to_build_tests() {
  need_to_build
  need libgtest-dev:gtest/gtest.h libgmock-dev:gmock/gmock.h
}

# Debian packages Clang's sanitizers, and the tool that names their stack frames, apart from the compiler.
need_sanitizers() {
  need clang:clang++ lld:ld.lld llvm:llvm-symbolizer
  compgen -G "$(clang++ --print-runtime-dir)/libclang_rt.asan*" >/dev/null || need libclang-rt-dev:absent
}

# Makes build/venv, with what builds the Python package. It can see a PyTorch that is already installed.
python=$root/build/venv/bin/python
pip_install() { "$python" -m pip install --quiet --disable-pip-version-check "$@" >&2; }

need_python() {
  local has_headers='import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
  python3 -c "$has_headers" 2>/dev/null || need python3-dev:absent python3-venv:absent
  [[ -x $python ]] || python3 -m venv --system-site-packages "$root/build/venv"
  pip_install nanobind scikit-build-core
}

# PyTorch's own index has a CPU build, which is a fraction of the size.
need_python_tests() {
  echo "Installing the Python tests' packages in build/venv; --no-python leaves them out." >&2
  pip_install --no-compile 'torch>=2.13' --index-url https://download.pytorch.org/whl/cpu --retries 0 --timeout 10 2>/dev/null ||
    pip_install --no-compile 'torch>=2.13'
  pip_install --no-compile pandas prometheus-client pytest transformers
}
