# The kernels become one fat binary, which the library embeds and hands to the driver.
file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*)
add_custom_command(
  OUTPUT kernels.fatbin fatbin.cpp
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -std=c++17 --expt-relaxed-constexpr -ftz=true ${ROOFLINE_GENCODE}
          "$<$<BOOL:${ROOFLINE_WERROR}>:-Werror=all-warnings>" -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
          ${CMAKE_CURRENT_SOURCE_DIR}/kernels/kernels.cu -o kernels.fatbin
  COMMAND ${CUDAToolkit_BIN_DIR}/bin2c --type longlong --name roofline_fatbin kernels.fatbin > fatbin.cpp
  DEPENDS ${kernel_files}
  COMMENT "Compiling the kernels"
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(roofline_cuda STATIC
  activity.cpp
  built_in_kernels.cpp
  ceilings.cpp
  cublas.cpp
  cupti.cpp
  driver.cpp
  gpu.cpp
  library.cpp
  metric_set.cpp
  monitor.cpp
  monitor_report.cpp
  nvml.cpp
  profile.cpp
  range_profiler.cpp
  reference.cpp
  reports.cpp
  sensors.cpp
  validate_ops.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/fatbin.cpp)
add_library(roofline::cuda ALIAS roofline_cuda)
set_target_properties(roofline_cuda PROPERTIES EXPORT_NAME cuda POSITION_INDEPENDENT_CODE ON)
target_link_libraries(roofline_cuda PUBLIC roofline::analysis PRIVATE roofline::compiled ${CMAKE_DL_LIBS} -pthread)
target_include_directories(roofline_cuda PRIVATE . ../src)
target_compile_definitions(roofline_cuda PRIVATE ROOFLINE_CUDA_ROOT="${CUDAToolkit_BIN_DIR}/..")
roofline_own_target(roofline_cuda)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/fatbin.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
roofline_use_cuda_headers(roofline_cuda)
roofline_use_eigen(roofline_cuda)
roofline_use_fmt(roofline_cuda)
roofline_use_json(roofline_cuda)
