#pragma once

#include <roofline/reports/chart.hpp>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

/// The device's position in the chart, which gains it if it is new.
std::size_t device_position(Chart& chart, const Device& device);

/// Titles the chart "SUBJECT on DEVICES".
void name_chart(Chart& chart, std::string_view subject);

/// Of one run: the measured time, else the predicted one, else the floor.
Seconds shown_time(const ChartPoint& point);

/// Each point's share of its device's time.
std::vector<double> time_shares(const Chart& chart);

}  // namespace detail
ROOFLINE_END_NAMESPACE
