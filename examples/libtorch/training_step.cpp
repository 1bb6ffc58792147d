// Runs a real training step in libtorch, on the CPU, and prints the bound of each of its ops on an H100.

#define FMT_HEADER_ONLY
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <fmt/format.h>  // PyTorch's own copy
#include <fmt/ranges.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>
#include <torch/optim/sgd.h>

#include <roofline/devices.hpp>
#include <roofline/pytorch.hpp>

namespace {

std::vector<roofline::TorchCall> calls;
const at::RecordFunction* running = nullptr;  // the op whose parts are not recorded

roofline::TorchArgument describe(const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined()) {
    const at::Tensor& tensor = value.toTensor();
    return {tensor.sizes().vec(), tensor.strides().vec(), {}, std::string(tensor.dtype().name())};
  }
  if (value.isIntList()) return {.value = fmt::format("{}", value.toIntVector())};
  return {.value = value.isScalar() ? c10::str(value) : ""};
}

/// Such an op, as `linear` is, only calls others.
bool is_composite(const c10::OperatorName& name) {
  const auto op = c10::Dispatcher::singleton().findOp(name);
  return op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
         !op->hasKernelForDispatchKey(c10::DispatchKey::CPU);
}

std::unique_ptr<at::ObserverContext> before(const at::RecordFunction& function) {
  if (running != nullptr || !function.operator_name() || is_composite(*function.operator_name())) return nullptr;
  running = &function;
  calls.push_back({function.name()});
  for (const c10::IValue& input : function.inputs()) calls.back().arguments.push_back(describe(input));
  return nullptr;
}

void after(const at::RecordFunction& function, at::ObserverContext* /*unused*/) {
  if (running != &function) return;
  running = nullptr;
  for (const c10::IValue& output : function.outputs()) calls.back().results.push_back(describe(output));
}

std::string text_of(const roofline::Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : "unknown";
}

}  // namespace

int main() {
  namespace nn = torch::nn;
  nn::Sequential model(nn::Linear(512, 1024), nn::GELU(), nn::LayerNorm(nn::LayerNormOptions({1024})),
                       nn::Linear(1024, 10));
  torch::optim::SGD optimiser(model->parameters(), 0.01);
  const at::Tensor inputs = torch::randn({512, 512});
  const at::Tensor labels = torch::randint(10, {512}, torch::kLong);

  const auto callback =
      at::addThreadLocalCallback(at::RecordFunctionCallback(before, after).needsInputs(true).needsOutputs(true));
  torch::cross_entropy_loss(model->forward(inputs), labels).backward();
  optimiser.step();
  at::removeCallback(callback);

  const auto report = roofline::report_torch_calls(calls, {.devices = {roofline::devices::h100_sxm}});
  if (!report) {
    fmt::print(stderr, "{}\n", report.error().message.view());
    return 1;
  }
  for (std::size_t i = 0; i < report->size("ops"); ++i) {
    const auto said = [&](const char* key) { return text_of(report->value("ops", i, key)); };
    fmt::print("{:34} {:8} {}\n", said("name"), said("bound"), said("shapes"));
  }
  fmt::print("\n{}", to_string(*report));
}
