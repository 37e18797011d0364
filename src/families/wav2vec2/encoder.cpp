#include "families/wav2vec2/encoder.h"

#include "ops/masks/span_mask.h"
#include "ops/nn/pointwise.h"

namespace headroom::wav2vec2 {
namespace {

kernels::Spans spans_of(const MaskingConfig::Spans& spans) {
  return {static_cast<float>(spans.probability), spans.length, spans.minimum};
}

}  // namespace

Encoder::Encoder(const nn::Module& root, const nn::EncoderSizes& sizes, const Config& config,
                 const MaskingConfig& masking)
    : module_(root / "wav2vec2"),
      masking_(masking),
      extractor_(module_ / "feature_extractor", config),
      norm_(module_ / "feature_projection.layer_norm", config.conv_channels.back()),
      projection_(module_ / "feature_projection.projection",
                  {sizes.width, config.conv_channels.back()}),
      mask_vector_(
          module_.parameter("masked_spec_embed", {sizes.width}, {Initializer::Kind::kUniform, 1})),
      transformer_(module_ / "encoder", sizes, config) {}

Tensor Encoder::operator()(Tensor waveform, const nn::Mode& mode) const {
  return ops::dropout(encode(extract(waveform), mode, mode.training).context, mode.dropout.head);
}

Encoder::Encoded Encoder::encode(Tensor extracted, const nn::Mode& mode, bool masks) const {
  graph::Graph& graph = *extracted.graph;
  const graph::Graph::Scope scope(graph, (module_ / "feature_projection").name());
  const Tensor normalized = norm_(extracted);
  const Tensor x = ops::dropout(projection_(normalized), mode.dropout.subsampling);
  const auto [time, channels] = masks ? masking_ : MaskingConfig{};
  const Tensor frame_mask =
      time.probability > 0 ? ops::draw_time_spans(graph, x.axis(), spans_of(time)) : Tensor{};
  const Tensor channel_mask = channels.probability > 0
                                  ? ops::draw_channel_spans(graph, width(), spans_of(channels))
                                  : Tensor{};
  return {normalized, frame_mask,
          transformer_(ops::mask_spans(x, frame_mask, channel_mask, mask_vector_), mode)};
}

}  // namespace headroom::wav2vec2
