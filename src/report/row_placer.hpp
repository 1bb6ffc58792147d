#pragma once

#include <map>
#include <roofline/report.hpp>
#include <set>
#include <string>
#include <vector>

#include "report/op_columns.hpp"

namespace roofline::detail {

void require_distinct_ids(const std::vector<Device>& devices);

/// Finds the devices that a row is meant for, and places it on them.
class RowPlacer {
 public:
  explicit RowPlacer(const ReportOptions& options);

  /// The results refer to the row and to this object.
  std::vector<PlacedOp> place_on_devices(const OpRow& row);

 private:
  const Device& named_device(const std::string& name);
  Op in_a_dtype_of(const Device& device, const OpRow& row);
  void point_out_assumed_wiring(const Device& device, const Op& op);
  PlacedOp place_on(const Device& device, const OpRow& row);

  const ReportOptions& options_;
  std::map<std::string, Device> named_;
  std::map<const Device*, EstimatedRoofs> estimated_;
  std::set<std::string, std::less<>> told_of_dtype_;
  std::set<std::string, std::less<>> told_of_network_;
  std::set<std::string, std::less<>> told_of_host_;
};

}  // namespace roofline::detail
