find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# In nanobind's split mode one module serves every Python from 3.10 on, but needs the package nanobind-backend.
if(ROOFLINE_PYTHON_BACKEND)
  set(split_mode BACKEND_MODULE ${ROOFLINE_PYTHON_BACKEND})
endif()
nanobind_add_module(_core ${split_mode} NB_SUPPRESS_WARNINGS NOMINSIZE
                    checkpoints.cpp graphs.cpp module.cpp ops.cpp placing.cpp reports.cpp torch_calls.cpp)
target_include_directories(_core PRIVATE ..)
target_link_libraries(_core PRIVATE roofline::compiled)
if(ROOFLINE_HAS_CUDA)
  target_link_libraries(_core PRIVATE roofline::cuda)
  target_compile_definitions(_core PRIVATE ROOFLINE_HAS_CUDA)
else()
  target_link_libraries(_core PRIVATE roofline::analysis)
endif()
roofline_own_target(_core)
if(TARGET nanobind-static)
  roofline_optimise(nanobind-static -O1)
endif()
roofline_use_fmt(_core)

# The build tree holds the whole package, so that it can be imported from there.
set(package ${PROJECT_BINARY_DIR}/python/roofline)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}$<0:>)
nanobind_add_stub(_core_stub MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package} DEPENDS _core)

add_custom_command(TARGET _core POST_BUILD COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/write_tables.py ${package}
                   BYPRODUCTS ${package}/_tables.py VERBATIM)

if(SKBUILD)
  install(TARGETS _core DESTINATION roofline)
  install(FILES ${package}/_core.pyi ${package}/_tables.py DESTINATION roofline)
  install(TARGETS roofline_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  add_custom_target(_core_sources ALL ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/roofline ${package})
endif()
