#pragma once

#include <roofline/predict.hpp>
#include <string_view>

#include "input/op_source.hpp"
#include "report/section_spec.hpp"

namespace roofline::detail {

/// Which of a device's roofs rest on an estimate.
struct EstimatedRoofs {
  explicit EstimatedRoofs(const Device& device);

  Per<DType, Per<Pipe, bool>> pipes;
  Per<Level, bool> levels;
};

/// A row placed on one device.
struct PlacedOp {
  const OpRow& row;
  const Device& device;
  Op written;
  Work work;
  Placement placement;
  Prediction prediction;
  const EstimatedRoofs& estimated;
};

/// The `ops` section for a list with these contents. Only people need the `shape` column.
SectionSpec<PlacedOp> op_section(const ListContents& contents, Layout layout, bool for_people);

/// Whether we compute this column, so that its values in the input are replaced.
bool is_result_key(std::string_view key);

/// The required fields, and those that differ from their defaults: "m=8 n=4096 k=4096 bias".
std::string describe_shape(const Op& written);

}  // namespace roofline::detail
