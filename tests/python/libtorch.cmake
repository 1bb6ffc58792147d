# Builds examples/libtorch against an installed roofline and the PyTorch that Python has.
cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/../package/run.cmake)

execute_process(COMMAND ${PYTHON} -c "import torch; print(torch.utils.cmake_prefix_path, torch.version.cuda, sep=';', end='')"
                OUTPUT_VARIABLE torch COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT torch torch_prefix cuda_version)
if(cuda_version STREQUAL "None")
  set(chips "")
else()
  find_or_skip(nvcc nvcc) # a CUDA build of PyTorch cannot be found without the toolkit
  set(chips -DTORCH_CUDA_ARCH_LIST=9.0)
endif()

run(${CMAKE_COMMAND} --install ${BUILD} --config ${CONFIG} --prefix ${SCRATCH}/installed)
run(${CMAKE_COMMAND} -S ${SOURCE}/examples/libtorch -B build -DCMAKE_CXX_COMPILER=${COMPILER} ${chips}
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DTorch_DIR=${torch_prefix}/Torch -DCMAKE_PREFIX_PATH=${SCRATCH}/installed)
run(${CMAKE_COMMAND} --build build)

execute_process(COMMAND ${SCRATCH}/build/training_step OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
if(NOT printed MATCHES "aten::addmm +compute +1024, 512x512, 512x1024.*aten::gelu +memory.*aten::gelu_backward +memory.*aten::add_ +memory"
   OR printed MATCHES "unknown")
  message(FATAL_ERROR "${printed}")
endif()
