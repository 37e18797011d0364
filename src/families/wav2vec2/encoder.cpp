#include "families/wav2vec2/encoder.h"

#include "ops/nn/pointwise.h"
#include "ops/nn/span_mask.h"

namespace headroom::nn {
namespace {

kernels::Spans spans_of(const MaskingConfig::Spans& spans) {
  return {static_cast<float>(spans.probability), spans.length, spans.minimum};
}

}  // namespace

Wav2Vec2Encoder::Wav2Vec2Encoder(const Module& module, const ModelConfig& config)
    : module_(module),
      extractor_(module / "feature_extractor", config.wav2vec2),
      norm_(module / "feature_projection.layer_norm", config.wav2vec2.conv_channels.back()),
      projection_(module / "feature_projection.projection",
                  {config.encoder.width, config.wav2vec2.conv_channels.back()}),
      mask_vector_(module.parameter("masked_spec_embed", {config.encoder.width},
                                    {Initializer::Kind::kUniform, 1})),
      transformer_(module / "encoder", config) {}

Tensor Wav2Vec2Encoder::operator()(Tensor waveform, const Mode& mode) const {
  return ops::dropout(encode(extract(waveform), mode).context, mode.dropout.head);
}

Wav2Vec2Encoder::Encoded Wav2Vec2Encoder::encode(Tensor extracted, const Mode& mode) const {
  graph::Graph& graph = *extracted.graph;
  const graph::Graph::Scope scope(graph, (module_ / "feature_projection").name());
  const Tensor normalized = norm_(extracted);
  const Tensor x = ops::dropout(projection_(normalized), mode.dropout.subsampling);
  const auto& [time, channels] = mode.masking;
  const Tensor frame_mask =
      time.probability > 0 ? ops::draw_time_spans(graph, x.axis(), spans_of(time)) : Tensor{};
  const Tensor channel_mask = channels.probability > 0
                                  ? ops::draw_channel_spans(graph, width(), spans_of(channels))
                                  : Tensor{};
  return {normalized, frame_mask,
          transformer_(ops::mask_spans(x, frame_mask, channel_mask, mask_vector_), mode)};
}

}  // namespace headroom::nn
