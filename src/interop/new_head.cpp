#include "interop/new_head.h"

#include "base/log.h"
#include "interop/tensor_view.h"
#include "nn/recognizer.h"

namespace headroom::interop {

std::unique_ptr<formats::TensorSource> with_new_head(std::unique_ptr<formats::TensorSource> weights,
                                                     const nn::ModelConfig& config, uint64_t seed) {
  const auto is_head = [](std::string_view name) { return !name.starts_with("wav2vec2."); };
  auto view = std::make_unique<TensorView>(std::move(weights));
  view->drop(is_head);
  const nn::Recognizer model(config, 1);
  for (const graph::NamedTensor& tensor : model.parameters.parameters()) {
    if (is_head(tensor.name))
      view->add(tensor.name, tensor.shape, tensor.initial_values(seed, 0, tensor.size));
  }
  log::info("model.init is only pre-trained; it gets a new head for {} pieces", config.vocabulary);
  return view;
}

}  // namespace headroom::interop
