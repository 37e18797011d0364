#include "families/conformer/onnx_states.h"

#include "families/conformer/family.h"

namespace headroom::conformer {

// NeMo keeps each attention's input, and projects it again for every chunk. This keeps the keys and
// the values, which are twice as wide. The features get rows after those of the convolutions.
interop::onnx::StreamStates onnx_states(const interop::SavedModel& model, nn::Chunking chunking,
                                        const std::vector<interop::onnx::Cache>& caches) {
  using interop::onnx::StreamStates;
  const Architecture c = architecture_of(model.config);
  const int64_t past = std::max(c.conv_kernel - 1, 1),
                rows = c.blocks + ceil_div(caches.front().size(), c.width * past);
  StreamStates states{.layout = interop::onnx::Layout::kNemo,
                      .slots = {{"cache_last_channel",
                                 {c.blocks, std::max(chunking.left, 1), int64_t{2} * c.width},
                                 0},
                                {"cache_last_time", {rows, c.width, past}, 0}},
                      .counter = "cache_last_channel_len"};
  for (int i = 0; i < std::ssize(caches); ++i)
    states.slots[caches[i].scope.ends_with("self_attn") ? 0 : 1].caches.push_back(i);
  for (const StreamStates::Slot& slot : states.slots) {
    for (size_t i = 0; i < slot.shape.size(); ++i)
      states.metadata[fmt::format("{}_dim{}", slot.name, i + 1)] = std::to_string(slot.shape[i]);
  }
  return states;
}

}  // namespace headroom::conformer
