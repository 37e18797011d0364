#include "families/zipformer/onnx_states.h"

#include "families/zipformer/embedding.h"
#include "families/zipformer/family.h"

namespace headroom::zipformer {

interop::onnx::StreamStates onnx_states(const interop::SavedModel& model, nn::Chunking chunking,
                                        const std::vector<interop::onnx::Cache>& /*caches*/) {
  using interop::onnx::StreamStates;
  const Config& config = model.config.families.as<Family>().config;
  StreamStates states{.layout = interop::onnx::Layout::kIcefall, .counter = "processed_lens"};
  int next_cache = 1, layer = 0;
  const auto take = [&](bool exists = true) {
    return exists ? std::vector{next_cache++} : std::vector<int>{};
  };
  for (int index = 0; index < config.stacks(); ++index) {
    const Config::Stack stack = config.stack(index);
    const int64_t left = chunking.left / stack.factor, heads = stack.heads;
    for (const auto& [key, value] :
         std::map<std::string, int64_t>{{"num_encoder_layers", stack.layers},
                                        {"encoder_dims", stack.width},
                                        {"cnn_module_kernels", stack.taps},
                                        {"left_context_len", left},
                                        {"query_head_dims", config.key_width},
                                        {"value_head_dims", config.value_width},
                                        {"num_heads", heads}})
      states.metadata[key] += fmt::format("{}{}", index > 0 ? "," : "", value);

    for (int i = 0; i < stack.layers; ++i, ++layer) {
      const auto name = [&](const char* kind) { return fmt::format("cached_{}_{}", kind, layer); };
      const auto values = [&](const char* kind) {
        return StreamStates::Slot{name(kind), {left, heads * config.value_width}, 1, take()};
      };
      const auto convolved = [&](const char* kind) {
        return StreamStates::Slot{
            name(kind), {stack.width, stack.taps / 2}, 0, take(stack.taps > 1)};
      };
      states.slots.insert(states.slots.end(),
                          {{name("key"), {left, heads * config.key_width}, 1, take()},
                           {name("nonlin_attn"), {1, left, 3 * stack.width / 4}, 1, take()},
                           values("val1"),
                           convolved("conv1"),
                           values("val2"),
                           convolved("conv2")});
      // A layer uses its caches in the order above, but icefall lists both values first.
      std::iter_swap(states.slots.end() - 3, states.slots.end() - 2);
    }
  }
  // sherpa-onnx gives this state the 128 channels of icefall's recipe, whatever the model has. For
  // CTC it also takes that recipe's 80 mel bins.
  const int bins = model.config.has_ctc() ? 80 : model.front_end.mel_bins;
  states.slots.push_back({"embed_states", {128, 3, Embedding::bins_left(bins)}, 0, {0}});
  return states;
}

}  // namespace headroom::zipformer
