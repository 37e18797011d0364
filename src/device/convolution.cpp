#include "device/convolution.h"

#include <algorithm>

#include "base/units.h"
#include "device/device.h"
#include "kernels/nn/copy.h"

namespace headroom {
namespace {

int64_t x_size(const ConvolutionShape& s) { return s.input_rows() * s.inputs; }
int64_t y_size(const ConvolutionShape& s) { return int64_t{s.rows} * s.outputs; }

// Views each tensor as a batch of matrices, one per group, restricted to `count` taps from `first`.
struct TapViews {
  const ConvolutionShape& s;
  int first, count;

  int64_t inputs() const { return s.inputs / s.groups; }
  int64_t outputs() const { return s.outputs / s.groups; }

  Matrix x(Pointer data, DType type) const {
    return {data.plus(int64_t{first} * s.inputs, type),
            type,
            s.rows,
            count * inputs(),
            int64_t{s.stride} * s.inputs,
            inputs()};
  }
  Matrix weight(Pointer data, DType type) const {
    return {data.plus(first * inputs(), type), type, outputs(), count * inputs(),
            s.taps * inputs()};
  }
  Matrix y(Pointer data, DType type) const {
    return {data, type, s.rows, outputs(), s.outputs, outputs()};
  }
};

}  // namespace

// Sums over several products are kept in the wide type.
int64_t tapwise_convolution_bytes(const ConvolutionShape& s) {
  return s.type == wide(s.type) ? 0 : std::max(x_size(s), y_size(s)) * size_of(wide(s.type));
}

int64_t cuda_convolution_bytes(const ConvolutionShape& s) {
  return (std::max(x_size(s), y_size(s)) + 2 * s.weight_size()) * size_of(wide(s.type)) + 4 * kMiB;
}

void tapwise_convolution(Device& device, const ConvolutionCall& call) {
  using enum ConvolutionPass;
  const ConvolutionShape& s = call.shape;
  const DType sums_type = wide(s.type);
  const Pointer target = call.pass == kResult ? call.y : call.x;
  const Pointer sums = s.type == sums_type ? target : call.workspace;
  if (call.pass == kInputGradient) device.zero(sums, x_size(s) * size_of(sums_type));

  // Without groups, the taps within one stride lie side by side, and no two rows overlap.
  const int together = s.groups == 1 ? s.stride : 1;
  for (int first = 0; first < s.taps; first += together) {
    const TapViews views{s, first, std::min(together, s.taps - first)};
    if (call.pass == kResult) {
      device.matmul({views.x(call.x, s.type), views.weight(call.weight, s.type).t(),
                     views.y(sums, sums_type), first > 0, s.groups});
    } else if (call.pass == kInputGradient) {
      device.matmul({views.y(call.y, s.type), views.weight(call.weight, s.type),
                     views.x(sums, sums_type), true, s.groups});
    } else {
      device.matmul({views.y(call.y, s.type).t(), views.x(call.x, s.type),
                     views.weight(call.weight, sums_type), true, s.groups});
    }
  }
  if (s.type == sums_type || call.pass == kWeightGradient) return;
  device.run(s.type, kernels::Narrow{sums, target, call.pass == kResult ? y_size(s) : x_size(s)});
}

}  // namespace headroom
