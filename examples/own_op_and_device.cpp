// An op and a device of your own: a stencil that is bound by memory on one, and by compute on the other.

#include <iostream>
#include <roofline/roofline.hpp>

using namespace roofline;

/// A 27-point stencil on an n^3 grid: a multiply-add for each point, and each value read and written once.
static constexpr Work stencil(double n) {
  Work work;
  work.dtype = DType::fp32;
  work.flops[Pipe::vector] = Flops(2 * 27 * n * n * n);
  work.stream(2 * n * n * n * size_of(DType::fp32));
  return work;
}

static constexpr Device my_accelerator() {
  Device device;
  device.id = "my-accelerator";
  device.sms = 32;
  device.boost_clock = mhz(1200);
  device.sm.vector[DType::fp32] = 128;
  device.dram.bus_bits = 4096;
  device.dram.pin_gbit_per_s = 3.2;
  return device;
}

int main() {
  for (const Device& device : {devices::h100_sxm, my_accelerator()}) {
    const Placement p = place(device, stencil(512)).value();
    std::cout << device.id << ": " << to_string(p.bound) << "-bound at " << p.intensity.value_or(Intensity()).value()
              << " FLOP/B (ridge " << p.ridge_point.value() << "), at least " << in_us(p.floor) << " us\n";
  }
}
