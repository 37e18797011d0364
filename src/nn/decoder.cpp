#include "nn/decoder.h"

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

Decoder::Decoder(const ops::SearchResult& found) : found_(found) {
  for (const graph::Tensor& tensor : {found.scores, found.counts, found.emissions}) {
    tensor.graph->output(tensor);
  }
}

std::vector<Decoded> Decoder::results(const graph::Execution& execution) const {
  const std::vector<double> scores = execution.value(found_.scores);
  const auto counts = download<int32_t>(execution, found_.counts);
  const auto emissions = download<kernels::Emission>(execution, found_.emissions);
  const std::span<const int64_t> offsets =
      execution.layout().sizes().offsets(found_.emissions.axis());
  const int64_t per_frame = std::ssize(emissions) / std::max<int64_t>(offsets.back(), 1);
  std::vector<Decoded> results(scores.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i].score = scores[i];
    for (const auto& [label, first, end] :
         std::span(emissions).subspan(offsets[i] * per_frame, counts[i])) {
      results[i].labels.push_back({label, first, end});
    }
  }
  return results;
}

std::vector<int32_t> ids_of(std::span<const TimedLabel> labels) {
  std::vector<int32_t> ids(labels.size());
  std::transform(labels.begin(), labels.end(), ids.begin(),
                 [](const TimedLabel& each) { return each.label; });
  return ids;
}

}  // namespace headroom::nn
