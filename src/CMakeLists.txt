enable_language(C) # for zlib, if it has to be fetched

foreach(asset IN ITEMS chart.css page.css page.html page.js)
  string(REPLACE "." "_" variable ${asset})
  file(READ chart/assets/${asset} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS chart/assets/${asset})
endforeach()
configure_file(chart/assets.hpp.in chart/assets.hpp @ONLY)

add_library(roofline_analysis STATIC
  chart/html.cpp
  chart/labels.cpp
  chart/plot.cpp
  chart/points.cpp
  chart/scene.cpp
  chart/svg.cpp
  counters/arithmetic.cpp
  counters/capture_file.cpp
  counters/compare.cpp
  counters/counters_report.cpp
  counters/tensor_metrics.cpp
  fit/calibrate.cpp
  fit/calibration_file.cpp
  fit/error_report.cpp
  fit/least_squares.cpp
  fit/timings.cpp
  input/csv.cpp
  input/csv_ops.cpp
  input/device_file.cpp
  input/device_keys.cpp
  input/driver_facts.cpp
  input/json.cpp
  input/json_ops.cpp
  input/kinds.cpp
  input/lines.cpp
  input/numbers.cpp
  input/op_row.cpp
  input/op_source.cpp
  model/config.cpp
  model/families.cpp
  model/model_report.cpp
  model/plan_columns.cpp
  report/csv_writer.cpp
  report/devices_report.cpp
  report/grid.cpp
  report/hints_section.cpp
  report/json_writer.cpp
  report/kinds_report.cpp
  report/markdown_writer.cpp
  report/op_columns.cpp
  report/ops_report.cpp
  report/row_placer.cpp
  report/table_writer.cpp
  report/values.cpp
  report/writer.cpp
  text/json_text.cpp
  text/strings.cpp
  text/whole_file.cpp
  torch/call_reader.cpp
  torch/live_report.cpp
  torch/op_table.cpp
  torch/products.cpp
  torch/streams.cpp
  trace/byte_source.cpp
  trace/call_tree.cpp
  trace/diagnosis.cpp
  trace/events.cpp
  trace/read_trace.cpp
  trace/runs.cpp
  trace/scanner.cpp
  trace/trace_report.cpp
  trace/trace_sections.cpp
  trace/traced_device.cpp)
add_library(roofline::analysis ALIAS roofline_analysis)
set_target_properties(roofline_analysis PROPERTIES EXPORT_NAME analysis POSITION_INDEPENDENT_CODE ON)
target_link_libraries(roofline_analysis PUBLIC roofline::roofline)
target_include_directories(roofline_analysis PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
roofline_own_target(roofline_analysis)
set_target_properties(roofline_analysis PROPERTIES UNITY_BUILD_BATCH_SIZE 32)
roofline_use_eigen(roofline_analysis)
roofline_use_fmt(roofline_analysis)
set_source_files_properties(fit/least_squares.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # the only user of Eigen
roofline_use_json(roofline_analysis)
roofline_use_utf8(roofline_analysis)
roofline_use_zlib(roofline_analysis)

if(ROOFLINE_CLI)
  add_executable(roofline_cli cli/calibrate.cpp cli/common.cpp cli/counters.cpp cli/devices.cpp cli/main.cpp
                              cli/model.cpp cli/op.cpp cli/ops.cpp cli/output.cpp cli/trace.cpp)
  set_target_properties(roofline_cli PROPERTIES OUTPUT_NAME roofline RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(ROOFLINE_HAS_CUDA)
    target_sources(roofline_cli PRIVATE cli/gpu.cpp)
    target_link_libraries(roofline_cli PRIVATE roofline::cuda)
  else()
    target_sources(roofline_cli PRIVATE cli/no_gpu.cpp)
    target_link_libraries(roofline_cli PRIVATE roofline::analysis)
  endif()
  target_include_directories(roofline_cli PRIVATE .)
  roofline_own_target(roofline_cli)
  roofline_use_fmt(roofline_cli)
  roofline_use_cli11(roofline_cli)
endif()
