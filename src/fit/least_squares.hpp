#pragma once

#include <functional>
#include <vector>

namespace roofline::detail {

/// A positive unknown. It starts at `prior`, is drawn weakly towards it, and stays in its range.
struct Unknown {
  double prior;
  double lowest;
  double highest;
};

/// Fills in log(predicted / measured) for each row, given the unknowns' values.
using Residuals = std::function<void(const std::vector<double>& values, std::vector<double>& residuals)>;

/// Minimises a loss that is close to the mean absolute relative error, by Levenberg-Marquardt.
std::vector<double> minimise(const std::vector<Unknown>& unknowns, const Residuals& residuals);

}  // namespace roofline::detail
