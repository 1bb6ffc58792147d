# Each file or folder includes only itself and those in the rows above its own, so there is no cycle among them.
cmake_minimum_required(VERSION 3.21)

# `pattern` matches an include, with the file or folder that it uses as its first group. The rows follow it.
function(check_layers root pattern)
  file(GLOB unlisted RELATIVE ${root} ${root}/*)
  list(REMOVE_ITEM unlisted CMakeLists.txt)
  foreach(row IN LISTS ARGN)
    separate_arguments(row)
    foreach(entry IN LISTS row)
      set(files ${root}/${entry})
      if(IS_DIRECTORY ${root}/${entry})
        file(GLOB files ${root}/${entry}/*.[ch]pp)
      endif()
      foreach(file IN LISTS files)
        file(STRINGS ${file} includes REGEX "${pattern}")
        foreach(line IN LISTS includes)
          string(REGEX REPLACE "${pattern}" "\\1" used "${line}")
          if(NOT used STREQUAL entry AND NOT used IN_LIST above)
            message(SEND_ERROR "${file}: ${line} is not from a row above ${entry}")
          endif()
        endforeach()
      endforeach()
    endforeach()
    list(APPEND above ${row})
    list(REMOVE_ITEM unlisted ${row})
  endforeach()
  if(unlisted)
    message(SEND_ERROR "${root} has entries that are in no row: ${unlisted}")
  endif()
endfunction()

check_layers(${SOURCE}/src "^#include \"([^/\"]*).*"
  base schema table chart entries "devices oplist torch transformer counters" "trace fit" "checkpoint live" "c cli python")

check_layers(${SOURCE}/include/roofline "^#include <roofline/([^/>]*).*"
  "detail roofline.h" "enum.hpp extent.hpp text.hpp units.hpp value.hpp version.hpp"
  "conditions.hpp dtype.hpp result.hpp" work.hpp
  "device.hpp ops" "cluster.hpp devices op.hpp" "devices.hpp occupancy.hpp place.hpp"
  predict calibration.hpp predict.hpp "listed_op.hpp print.hpp"
  graph hints search "decisions.hpp graph.hpp hints.hpp"
  transformer.hpp plan models.hpp plan.hpp roofline.hpp
  "io.hpp reports" report.hpp "counters.hpp fit.hpp model_report.hpp pytorch.hpp trace.hpp" cuda.hpp)
