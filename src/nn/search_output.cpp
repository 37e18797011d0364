#include "nn/search_output.h"

#include <algorithm>

#include "kernels/search/search.h"

namespace headroom::nn {
namespace {

template <class Item>
std::vector<Item> download(const graph::Execution& execution, const graph::Tensor& tensor) {
  const graph::Layout& layout = execution.layout();
  const int64_t bytes = tensor.shape.bytes(layout.sizes());
  std::vector<Item> items(bytes / sizeof(Item));
  execution.device().download(items.data(),
                              execution.address(layout.program().value_buffer(tensor.id)), bytes);
  return items;
}

}  // namespace

SearchOutput::SearchOutput(const ops::SearchResult& result, graph::Tensor best_tokens)
    : result_(result), best_tokens_(best_tokens) {
  if (best_tokens) best_tokens.graph->output(best_tokens);
  for (const graph::Tensor& tensor : {result.scores, result.counts, result.emissions}) {
    tensor.graph->output(tensor);
  }
}

std::vector<Decoded> SearchOutput::results(const graph::Execution& execution) const {
  const std::vector<double> scores = execution.value(result_.scores);
  const auto counts = download_integers(execution, result_.counts);
  const auto emissions = download<kernels::Emission>(execution, result_.emissions);
  const std::span<const int64_t> offsets =
      execution.layout().sizes().offsets(result_.emissions.axis());
  const int64_t per_frame = std::ssize(emissions) / std::max<int64_t>(offsets.back(), 1);
  std::vector<Decoded> results(scores.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i].score = scores[i];
    for (const auto& [label, first, end, probability] :
         std::span(emissions).subspan(offsets[i] * per_frame, counts[i])) {
      results[i].labels.push_back({label, first, end, probability});
    }
  }
  if (!best_tokens_) return results;
  const std::vector<float> best = execution.value<float>(best_tokens_);
  const int width = best_tokens_.width();
  for (size_t i = 0; i < results.size(); ++i) {
    for (int64_t at = offsets[i] * width; at < offsets[i + 1] * width; at += 2)
      results[i].best_tokens.push_back({static_cast<int32_t>(best[at]), best[at + 1]});
  }
  return results;
}

std::vector<int32_t> download_integers(const graph::Execution& execution,
                                       const graph::Tensor& tensor) {
  return download<int32_t>(execution, tensor);
}

std::vector<int32_t> ids_of(std::span<const TimedLabel> labels) {
  std::vector<int32_t> ids(labels.size());
  std::transform(labels.begin(), labels.end(), ids.begin(),
                 [](const TimedLabel& each) { return each.label; });
  return ids;
}

}  // namespace headroom::nn
