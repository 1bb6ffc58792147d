# One library, found under the names of NVIDIA's four and PyTorch's by tests that have its folder in LD_LIBRARY_PATH.
add_library(fake_gpu SHARED fake/activity.cpp fake/emulator.cpp fake/fake_cublas.cpp fake/fake_cupti.cpp fake/fake_driver.cpp
            fake/fake_nvml.cpp)
target_link_libraries(fake_gpu PRIVATE roofline::roofline)
target_include_directories(fake_gpu PRIVATE ../../cuda)
roofline_own_target(fake_gpu)
roofline_use_cuda_headers(fake_gpu)
target_compile_options(fake_gpu PRIVATE -O1 $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed> -fno-strict-aliasing -Wno-unknown-pragmas -Wno-sign-conversion)
set_source_files_properties(fake/emulator.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
foreach(name IN ITEMS torch_cpu.so cuda.so.1 nvidia-ml.so.1 cupti.so.${CUDAToolkit_VERSION_MAJOR} cublasLt.so.${CUDAToolkit_VERSION_MAJOR})
  file(CREATE_LINK libfake_gpu.so ${CMAKE_CURRENT_BINARY_DIR}/lib${name} SYMBOLIC)
endforeach()

roofline_add_tests(roofline_cuda_tests built_in_kernels_test.cpp check_program_test.cpp measure_test.cpp monitor_test.cpp
                   profile_test.cpp query_device_test.cpp toolkit_occupancy_test.cpp)
target_compile_definitions(roofline_cuda_tests PRIVATE ROOFLINE_CHECK_PROGRAM="${PROJECT_BINARY_DIR}/roofline-check-gpu")
roofline_use_fmt(roofline_cuda_tests)
roofline_use_cuda_headers(roofline_cuda_tests)
target_link_libraries(roofline_cuda_tests PRIVATE roofline::cuda fake_gpu)
# CUPTI's real libraries cannot be opened under AddressSanitizer, and it cannot follow the emulator's threads.
gtest_discover_tests(roofline_cuda_tests DISCOVERY_TIMEOUT 60
                     PROPERTIES LABELS unsanitized ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR})
