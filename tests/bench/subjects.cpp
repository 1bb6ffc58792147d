#include "subjects.hpp"

namespace subjects {

Result<Placement> place_gemm(const Device& device, const Gemm& op, const Conditions& conditions) {
  return place(device, op, conditions);
}

Result<Placement> place_any_op(const Device& device, const Op& op, const Conditions& conditions) {
  return place(device, op, conditions);
}

Result<Prediction> predict_gemm(const Device& device, const Gemm& op, const Conditions& conditions) {
  return predict(device, op, conditions);
}

}  // namespace subjects
