// Errors, devices and ops in C.

#include <roofline/devices.hpp>

#include "base/strings.hpp"
#include "c/handles.hpp"

namespace {

using namespace roofline;
using detail::guarded;
using detail::unwrap;

thread_local Text<639> last_error;

roofline_status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_op: return ROOFLINE_INVALID_OP;
    case ErrorCode::invalid_device: return ROOFLINE_INVALID_DEVICE;
    case ErrorCode::unknown_device: return ROOFLINE_UNKNOWN_DEVICE;
    case ErrorCode::unsupported: return ROOFLINE_UNSUPPORTED;
    default: return ROOFLINE_BAD_INPUT;
  }
}

}  // namespace

roofline_status detail::status_of_exception() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    last_error = failure.what();
    return status_of(failure.code());
  } catch (const std::bad_alloc&) {
    last_error = "there is not enough memory";
    return ROOFLINE_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    last_error = error.what();
    return ROOFLINE_BAD_INPUT;
  }
}

const char* roofline_last_error() { return last_error.c_str(); }

const char* roofline_catalog_id(std::size_t index) {
  return index < catalog().size() ? catalog()[index]->id.c_str() : nullptr;
}

roofline_status roofline_device_create(const char* name, roofline_device** device) {
  return guarded({name, device}, [&] { *device = new roofline_device{unwrap(load_device(name))}; });
}

void roofline_device_free(roofline_device* device) { delete device; }

roofline_status roofline_op_create(const char* kind, const char* fields, roofline_op** op) {
  return guarded({kind, fields, op}, [&] {
    std::vector<std::string> assignments;
    for (const std::string_view field : detail::split(fields, ' ')) assignments.emplace_back(field);
    std::erase(assignments, "");
    const Result<OpRow> row = parse_op(kind, assignments);
    if (!row) throw detail::Failure(ErrorCode::invalid_op, row.error().message.c_str());
    *op = new roofline_op{*row};
  });
}

void roofline_op_free(roofline_op* op) { delete op; }

roofline_status roofline_place(const roofline_device* device, const roofline_op* op, roofline_placement* placement) {
  return guarded({device, op, placement}, [&] {
    const Placement p = unwrap(place(Cluster{device->device, op->row.wiring}, op->row.op, op->row.conditions));
    *placement = {to_string(p.bound).data(), in_us(p.floor), p.flops.value(), p.bytes.value(), p.ridge_point.value()};
  });
}

roofline_status roofline_predict(const roofline_device* device, const roofline_op* op,
                                 roofline_prediction* prediction) {
  return guarded({device, op, prediction}, [&] {
    const Prediction p = unwrap(predict(Cluster{device->device, op->row.wiring}, op->row.op, op->row.conditions));
    *prediction = {in_us(p.time), in_us(p.low), in_us(p.high), to_string(p.limiter).data(), p.calibrated ? 1 : 0};
  });
}
