find_package(Python REQUIRED COMPONENTS Interpreter)

set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python ROOFLINE_CLI=$<TARGET_FILE:roofline_cli>)
if(ROOFLINE_HAS_CUDA)
  list(APPEND environment ROOFLINE_FAKE_GPU=$<TARGET_FILE_DIR:fake_gpu>)
endif()
add_test(NAME python.pytest COMMAND ${Python_EXECUTABLE} -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(python.pytest PROPERTIES ENVIRONMENT "${environment}" COST 100)

roofline_script_test(python.pip_install pip_install.cmake -DPYTHON=${Python_EXECUTABLE} -DCOMPILER=${CMAKE_CXX_COMPILER}
                     -DGENERATOR=${CMAKE_GENERATOR} -DWERROR=${ROOFLINE_WERROR})
roofline_script_test(example.libtorch libtorch.cmake -DPYTHON=${Python_EXECUTABLE} -DCOMPILER=${CMAKE_CXX_COMPILER})
set_property(TEST python.pip_install example.libtorch APPEND PROPERTY LABELS before_release)
