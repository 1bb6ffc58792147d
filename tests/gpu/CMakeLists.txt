# One program, which can be copied to a machine that has only the driver and the toolkit's libraries.
roofline_add_tests(roofline_gpu_tests hardware_test.cpp metric_set_test.cpp)
roofline_add_kernels(roofline_gpu_tests known_kernels.cu ${ROOFLINE_GENCODE})
target_link_libraries(roofline_gpu_tests PRIVATE roofline::cuda)
target_link_options(roofline_gpu_tests PRIVATE -static-libstdc++)
target_include_directories(roofline_gpu_tests PRIVATE ../../cuda ../../src)
roofline_use_cuda_headers(roofline_gpu_tests)
roofline_use_fmt(roofline_gpu_tests)
gtest_discover_tests(roofline_gpu_tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unsanitized RESOURCE_LOCK gpu)
