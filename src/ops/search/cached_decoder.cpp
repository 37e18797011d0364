#include "ops/search/cached_decoder.h"

#include <algorithm>
#include <string>

#include "kernels/nn/gelu.h"
#include "kernels/nn/layer_norm.h"
#include "ops/nn/normalization.h"

namespace headroom::ops {
namespace {

using graph::Context;

constexpr auto kDecoderFields = [](TransformerDecoder& decoder, auto visit) {
  const auto visit_weight = [&](const std::string& name, DecoderWeight& weight) {
    visit(name, weight.parameter);
    visit(name + "_copy", weight.copy);
  };
  const auto visit_affine = [&](const std::string& name, TransformerDecoder::Affine& affine) {
    visit_weight(name + "_weight", affine.weight);
    visit_weight(name + "_bias", affine.bias);
  };
  visit("vocabulary", decoder.vocabulary);
  visit("positions", decoder.positions);
  visit("heads", decoder.heads);
  visit("feed_forward", decoder.feed_forward);
  visit_weight("embeddings", decoder.embeddings);
  visit_weight("position_embeddings", decoder.position_embeddings);
  visit_affine("norm", decoder.norm);

  int layers = static_cast<int>(decoder.layers.size());
  visit("layers", layers);
  decoder.layers.resize(layers);
  for (int index = 0; index < layers; ++index) {
    TransformerDecoder::Layer& layer = decoder.layers[index];
    const std::string number = std::to_string(index);
    visit_affine("self_norm" + number, layer.self_norm);
    visit_affine("q" + number, layer.q);
    visit_affine("k" + number, layer.k);
    visit_affine("v" + number, layer.v);
    visit_affine("self_out" + number, layer.self_out);
    visit_affine("cross_norm" + number, layer.cross_norm);
    visit_affine("cross_q" + number, layer.cross_q);
    visit_affine("cross_out" + number, layer.cross_out);
    visit_affine("feed_forward_norm" + number, layer.feed_forward_norm);
    visit_affine("expand" + number, layer.expand);
    visit_affine("contract" + number, layer.contract);
    visit("cross_keys" + number, layer.cross_keys);
    visit("cross_values" + number, layer.cross_values);
    visit("timing_heads" + number, layer.timing_heads);
  }
};

Matrix value_of(Context& c, const DecoderWeight& weight) {
  return weight.copy ? c.value(weight.copy) : c.value(weight.parameter);
}

}  // namespace

graph::Arguments TransformerDecoder::arguments() const {
  return graph::Arguments{}.with_fields(*this, kDecoderFields);
}

TransformerDecoder TransformerDecoder::declared_in(graph::Node& node) {
  auto decoder = node.arguments.read_fields<TransformerDecoder>(kDecoderFields);
  kDecoderFields(decoder, [&]<class Member>(const std::string& name, const Member& /*member*/) {
    if constexpr (std::is_same_v<Member, graph::Parameter>) node.parameter(name);
    if constexpr (std::is_same_v<Member, graph::Tensor>) node.input(name);
  });
  return decoder;
}

CachedDecoder::CachedDecoder(Carver& memory, const TransformerDecoder& decoder,
                             const graph::Sizes& sizes, int slots)
    : decoder_(decoder), caches_(decoder.layers.size()) {
  const DType type = sizes.type(), sums = wide(type);
  const int64_t cached = int64_t{decoder.positions} * slots;
  const int64_t frames = sizes.longest(decoder.frames());
  for (Cache& cache : caches_) {
    cache = {memory.take_matrix(cached, decoder.width(), type),
             memory.take_matrix(cached, decoder.width(), type)};
  }
  for (Matrix* each : {&x_, &normed_, &queries_, &mixed_, &branch_})
    *each = memory.take_matrix(slots, decoder.width(), type);
  hidden_ = memory.take_matrix(slots, decoder.feed_forward, type);
  moments_ = memory.take_matrix(slots, 2, sums);
  const int64_t keys = std::max<int64_t>(frames, decoder.positions);
  weights_ = memory.take_matrix(int64_t{slots} * decoder.heads, keys, sums);
  attention_ = memory.take_matrix(cached, keys, sums);
  const int stride = round_up(decoder.vocabulary, 8);
  logits_ = {memory.take(int64_t{slots} * stride, sums), sums, slots, decoder.vocabulary, stride};
}

void CachedDecoder::project(Context& c, const Matrix& x, const TransformerDecoder::Affine& layer,
                            const Matrix& y) const {
  c.multiply({.a = x,
              .b = value_of(c, layer.weight).t(),
              .result = y,
              .bias = value_of(c, layer.bias).data});
}

void CachedDecoder::normalize(Context& c, const TransformerDecoder::Affine& norm,
                              bool has_branch) const {
  c.run(kernels::LayerNormForward{.x = x_.data,
                                  .weight = value_of(c, norm.weight).data,
                                  .bias = value_of(c, norm.bias).data,
                                  .y = normed_.data,
                                  .moments = moments_.data,
                                  .rows = static_cast<int>(x_.rows),
                                  .width = decoder_.width(),
                                  .epsilon = kLayerNormEpsilon,
                                  .f = {.scale = 1},
                                  .branch = has_branch ? branch_.data : Pointer{},
                                  .residual = x_.data});
}

void CachedDecoder::attend(Context& c, const kernels::DecoderSlots& slots,
                           const kernels::Ragged& frames, Pointer keys, Pointer values) const {
  c.run(kernels::AttendOnce{slots, decoder_.heads, decoder_.width() / decoder_.heads, frames,
                            queries_.data, keys, values, mixed_.data, weights_.data,
                            static_cast<int>(weights_.stride)});
}

void CachedDecoder::step(Context& c, const kernels::DecoderSlots& slots) const {
  const kernels::Ragged frames = c.ragged(decoder_.frames());
  const auto newest = [&](const Matrix& cache) {
    return cache.slice(int64_t{slots.position} * slots.count, slots.count);
  };
  c.run(kernels::EmbedSlots{slots, decoder_.width(), value_of(c, decoder_.embeddings).data,
                            value_of(c, decoder_.position_embeddings).data, x_.data});
  bool has_timing = false;
  for (size_t index = 0; index < caches_.size(); ++index) {
    const TransformerDecoder::Layer& layer = decoder_.layers[index];
    const Cache& cache = caches_[index];
    normalize(c, layer.self_norm, index > 0);
    project(c, normed_, layer.q, queries_);
    project(c, normed_, layer.k, newest(cache.keys));
    project(c, normed_, layer.v, newest(cache.values));
    attend(c, slots, {}, cache.keys.data, cache.values.data);
    project(c, mixed_, layer.self_out, branch_);

    normalize(c, layer.cross_norm, true);
    project(c, normed_, layer.cross_q, queries_);
    attend(c, slots, frames, c.value(layer.cross_keys).data, c.value(layer.cross_values).data);
    project(c, mixed_, layer.cross_out, branch_);
    if (!layer.timing_heads.empty()) {
      uint64_t chosen = 0;
      for (const int head : layer.timing_heads) chosen |= uint64_t{1} << head;
      c.device().run(weights_.type,
                     kernels::SumAttention{slots, frames, decoder_.heads, chosen, weights_.data,
                                           attention_.data, static_cast<int>(weights_.stride),
                                           std::exchange(has_timing, true)});
    }

    normalize(c, layer.feed_forward_norm, true);
    project(c, normed_, layer.expand, hidden_);
    c.run(kernels::GeluForward{{.rows = {.rows = slots.count}, .width = decoder_.feed_forward},
                               hidden_.data,
                               hidden_.data});
    project(c, hidden_, layer.contract, branch_);
  }
  normalize(c, decoder_.norm, true);
}

Matrix CachedDecoder::logits(Context& c) const {
  c.multiply({normed_, value_of(c, decoder_.embeddings).t(), logits_});
  return logits_;
}

}  // namespace headroom::ops
