#include "interop/new_head.h"

#include <set>

#include "interop/tensor_view.h"
#include "nn/model.h"

namespace headroom::interop {
namespace {

std::set<std::string, std::less<>> parameter_names(const nn::Model& model) {
  std::set<std::string, std::less<>> names;
  for (const graph::NamedTensor& tensor : model.parameters.parameters()) names.insert(tensor.name);
  return names;
}

}  // namespace

std::unique_ptr<formats::TensorSource> with_other_heads(
    std::unique_ptr<formats::TensorSource> weights, const nn::ModelConfig& before,
    const nn::ModelConfig& after, int mel_bins, uint64_t seed) {
  const auto wanted = nn::build_model(after, mel_bins);
  const auto old_names = parameter_names(*nn::build_model(before, mel_bins)),
             new_names = parameter_names(*wanted);
  auto view = std::make_unique<TensorView>(std::move(weights));
  // The old head goes, and so does any leftover tensor that has a name of the new head's.
  view->drop(
      [&](std::string_view name) { return old_names.contains(name) != new_names.contains(name); });
  for (const graph::NamedTensor& tensor : wanted->parameters.parameters()) {
    if (!old_names.contains(tensor.name))
      view->add(tensor.name, tensor.shape, tensor.initial_values(seed, 0, tensor.size));
  }
  return view;
}

}  // namespace headroom::interop
