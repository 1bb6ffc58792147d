roofline_add_tests(roofline_gpu_tests hardware_test.cpp metric_set_test.cpp sweep_test.cpp)
roofline_add_kernels(roofline_gpu_tests known_kernels.cu ${ROOFLINE_GENCODE})
target_link_libraries(roofline_gpu_tests PRIVATE roofline::cuda)
target_include_directories(roofline_gpu_tests PRIVATE ../../cuda ../../src)
roofline_use_cuda_headers(roofline_gpu_tests)
roofline_use_fmt(roofline_gpu_tests)
gtest_discover_tests(roofline_gpu_tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unsanitized RESOURCE_LOCK gpu)

# Those tests, the command and the Python package, as the one program of scripts/check_gpu.sh.
add_custom_target(roofline_check_gpu ALL
  ${CMAKE_CURRENT_SOURCE_DIR}/check/pack.sh ${PROJECT_BINARY_DIR}/roofline-check-gpu $<TARGET_FILE:roofline_cli>
  $<TARGET_FILE:roofline_gpu_tests> $<$<BOOL:${ROOFLINE_PYTHON}>:${PROJECT_BINARY_DIR}/python>
  COMMAND_EXPAND_LISTS VERBATIM)
if(ROOFLINE_PYTHON)
  add_dependencies(roofline_check_gpu _core _core_sources)
endif()
