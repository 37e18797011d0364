#include "graph/ir/sizes.h"

#include <algorithm>
#include <numeric>

#include "base/units.h"
#include "graph/ir/graph.h"

namespace headroom::graph {

// A CPU's tile should stay in its cache; a GPU's should fill the card for long enough to hide the
// launches.
int64_t Platform::default_tile_bytes(DeviceKind device) {
  return device == DeviceKind::kCuda ? 256 * kMiB : 8 * kMiB;
}

Sizes::Sizes(const Graph& graph, const BatchShape& batch, Platform platform)
    : platform_(platform),

      views_(graph.views()),
      utterances_(views_ * std::accumulate(batch.group_sizes.begin(), batch.group_sizes.end(), 0)),
      groups_(static_cast<int>(batch.group_sizes.size())),
      orders_(graph.axes().size()) {
  for (const AxisInfo& axis : graph.axes()) {
    const int parts = axis.parts == AxisInfo::Parts::kUtterances ? utterances_
                      : axis.parts == AxisInfo::Parts::kGroups   ? groups_
                                                                 : 1;
    std::vector<int64_t> offsets(parts + 1);
    for (int part = 0; part < parts; ++part) {
      offsets[part + 1] = offsets[part] + length_of(axis, batch, part);
    }
    offsets_.push_back(std::move(offsets));
  }
}

int64_t Sizes::length_of(const AxisInfo& axis, const BatchShape& batch, int part) const {
  if (const auto* affine = std::get_if<AffineLength>(&axis.length)) {
    if (!affine->base) return affine->of(0);
    return affine->of(axis.parts == AxisInfo::Parts::kOne ? longest(affine->base)
                                                          : length(affine->base, part));
  }
  if (const auto* computed = std::get_if<ComputedLength>(&axis.length))
    return computed->compute(*computed, *this, part);
  if (const auto* input = std::get_if<InputLength>(&axis.length))
    return batch.lengths.at(input->index).at(part / views_);
  return int64_t{batch.group_sizes[part]} * views_;
}

int64_t Sizes::longest(Axis axis) const { return length(axis, longest_first(axis).front()); }

const std::vector<int32_t>& Sizes::longest_first(Axis axis) const {
  std::vector<int32_t>& order = orders_[axis.id];
  if (order.empty()) {
    order.resize(offsets_[axis.id].size() - 1);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return length(axis, a) > length(axis, b); });
  }
  return order;
}

}  // namespace headroom::graph
