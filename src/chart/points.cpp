#include "chart/points.hpp"

#include <fmt/format.h>

#include <map>

ROOFLINE_BEGIN_NAMESPACE
namespace detail {

std::size_t device_position(Chart& chart, const Device& device) {
  const auto found =
      std::ranges::find_if(chart.devices, [&](const Device& each) { return each.id == device.id.view(); });
  const auto position = static_cast<std::size_t>(found - chart.devices.begin());
  if (position == chart.devices.size()) chart.devices.push_back(device);
  return position;
}

void name_chart(Chart& chart, std::string_view subject) {
  constexpr std::size_t most_named = 4;
  std::vector<std::string_view> ids;
  ids.reserve(chart.devices.size());
  for (const Device& device : chart.devices) ids.push_back(device.id);
  chart.title = subject;
  if (!ids.empty())
    chart.title += ids.size() > most_named ? fmt::format(" on {} devices", ids.size())
                                           : fmt::format(" on {}", fmt::join(ids, ", "));
}

Seconds shown_time(const ChartPoint& point) {
  return point.measured.value_or(point.predicted.value_or(point.floor.value_or(Seconds())));
}

std::vector<double> time_shares(const Chart& chart) {
  std::map<std::size_t, Seconds> totals;
  for (const ChartPoint& point : chart.points) totals[point.device] += point.count * shown_time(point);
  std::vector<double> shares;
  shares.reserve(chart.points.size());
  for (const ChartPoint& point : chart.points) {
    shares.push_back(totals[point.device] > Seconds() ? point.count * shown_time(point) / totals[point.device] : 0);
  }
  return shares;
}

}  // namespace detail
ROOFLINE_END_NAMESPACE
