# roofline::compiled: the headers' heavy functions, compiled once.
file(CONFIGURE OUTPUT compiled.cpp CONTENT "#define ROOFLINE_BUILDING_COMPILED\n#include <roofline/roofline.hpp>\n")
add_library(roofline_compiled STATIC ${PROJECT_BINARY_DIR}/compiled.cpp)
add_library(roofline::compiled ALIAS roofline_compiled)
target_link_libraries(roofline_compiled PUBLIC roofline::roofline)
target_compile_definitions(roofline_compiled PUBLIC ROOFLINE_COMPILED)
roofline_own_target(roofline_compiled)
roofline_optimise(roofline_compiled -O2) # frameworks call it in their own loops
set_target_properties(roofline_compiled PROPERTIES EXPORT_NAME compiled CXX_STANDARD 17 POSITION_INDEPENDENT_CODE ON
                                                   CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
if(NOT ROOFLINE_INSTALL) # another project builds it only if it links it
  set_target_properties(roofline_compiled PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
