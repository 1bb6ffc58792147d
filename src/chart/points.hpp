#pragma once

#include <roofline/detail/chart.hpp>
#include <roofline/listed_op.hpp>

namespace roofline::detail {

/// The device's position in the chart, which gains it if it is new.
std::size_t device_position(Chart& chart, const Device& device);

/// Adds a placed op, under its kind if it has no name.
ChartPoint& add_point(Chart& chart, const Device& device, const ListedOp& listed, const Placement& placement,
                      const Prediction& prediction);

/// Titles the chart "SUBJECT on DEVICES".
void name_chart(Chart& chart, std::string_view subject);

/// Of one run: the measured time, else the predicted one, else the floor.
Seconds shown_time(const ChartPoint& point);

/// Each point's share of its device's time.
std::vector<double> time_shares(const Chart& chart);

}  // namespace roofline::detail
