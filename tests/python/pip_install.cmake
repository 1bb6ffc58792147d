# Installs the package in an environment of its own, as a user would, but unoptimised and without CUDA, to be quick.
cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/../package/run.cmake)

run(${PYTHON} -m pip wheel ${SOURCE} --no-build-isolation --no-deps --wheel-dir .
    --config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 --config-settings=cmake.define.ROOFLINE_CUDA=OFF)
file(GLOB wheel ${SCRATCH}/roofline-*.whl)
run(${PYTHON} -m venv venv)
run(venv/bin/pip install --no-index ${wheel})

run(venv/bin/roofline model llama-3-8b -d h100-sxm)
run(venv/bin/python -c "
import importlib.metadata, pathlib, roofline
assert roofline.place('h100-sxm', roofline.Gemm(m=8, n=4096, k=4096)).bound == 'memory'
assert roofline.__version__ == importlib.metadata.version('roofline')
assert {'py.typed', '_core.pyi', 'torch'} <= {file.name for file in pathlib.Path(roofline.__file__).parent.iterdir()}")
