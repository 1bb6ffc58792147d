# Sets ROOFLINE_HAS_CUDA. Only nvcc and the headers are needed: every NVIDIA library is opened at run time.
set(ROOFLINE_HAS_CUDA OFF)
if(ROOFLINE_CUDA AND ROOFLINE_ANALYSIS)
  find_package(CUDAToolkit QUIET)
endif()
if(ROOFLINE_CUDA AND ROOFLINE_ANALYSIS AND CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE
   AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(hints ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
  find_path(ROOFLINE_cupti_INCLUDE_DIR cupti_range_profiler.h HINTS ${hints}) # since CUDA 12.6 Update 2
  find_path(ROOFLINE_cublas_INCLUDE_DIR cublasLt.h HINTS ${hints})
  if(ROOFLINE_cupti_INCLUDE_DIR AND ROOFLINE_cublas_INCLUDE_DIR)
    set(ROOFLINE_HAS_CUDA ON)
  endif()
endif()

set(needs "Linux, ROOFLINE_ANALYSIS, and nvcc, cuBLAS and CUPTI from CUDA 12.6 Update 2 or later")
if(ROOFLINE_HAS_CUDA)
  message(STATUS "roofline: building roofline::cuda with CUDA ${CUDAToolkit_VERSION}")
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known_chips)
  # The kernels use nothing newer than Ampere has, so nvcc makes one PTX for the later chips. The driver can compile it too.
  set(ROOFLINE_GENCODE -gencode arch=compute_80,code=compute_80)
  foreach(chip IN LISTS ROOFLINE_CUDA_ARCHITECTURES)
    if(NOT known_chips MATCHES "sm_${chip}\n")
      message(STATUS "roofline: this nvcc does not know sm_${chip}")
    elseif(chip LESS 80)
      list(APPEND ROOFLINE_GENCODE -gencode arch=compute_${chip},code=sm_${chip})
    else()
      list(APPEND ROOFLINE_GENCODE -gencode arch=compute_80,code=sm_${chip})
    endif()
  endforeach()
elseif(ROOFLINE_CUDA STREQUAL "AUTO" AND ROOFLINE_ANALYSIS)
  message(STATUS "roofline: leaving out roofline::cuda, which needs ${needs}")
elseif(ROOFLINE_CUDA AND NOT ROOFLINE_CUDA STREQUAL "AUTO")
  message(FATAL_ERROR "ROOFLINE_CUDA is ${ROOFLINE_CUDA}, which needs ${needs}. Set CUDAToolkit_ROOT if it is installed.")
endif()

function(roofline_use_cuda_headers target)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${ROOFLINE_cupti_INCLUDE_DIR}
                                                      ${ROOFLINE_cublas_INCLUDE_DIR})
endfunction()

# For the example and the GPU tests, whose kernels use the CUDA runtime as users' do. Further
# arguments go to nvcc.
function(roofline_add_kernels target source)
  get_filename_component(name ${source} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -c -std=c++17 -O2 ${ARGN} -Xcompiler -fPIC -I${PROJECT_SOURCE_DIR}/include
            -MD -MF ${name}.d ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.o
    DEPENDS ${source}
    DEPFILE ${name}.d
    VERBATIM)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PRIVATE CUDA::cudart_static)
endfunction()
