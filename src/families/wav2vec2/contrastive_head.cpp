#include "families/wav2vec2/contrastive_head.h"

#include "ops/loss/contrastive_loss.h"
#include "ops/nn/gradient_modifiers.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/quantizer.h"

namespace headroom::wav2vec2 {

ContrastiveHead::ContrastiveHead(const nn::Module& root, const Encoder& encoder, const Config& c)
    : encoder_(encoder),
      codebooks_(c.codebooks),
      score_weight_(root.parameter("quantizer.weight_proj.weight",
                                   {c.codebooks * c.codebook_entries, c.conv_channels.back()},
                                   Initializer::normal(1))),
      score_bias_(root.parameter("quantizer.weight_proj.bias", {score_weight_.rows}, {})),
      code_vectors_(root.parameter("quantizer.codevectors",
                                   {1, score_weight_.rows, c.code_width / c.codebooks},
                                   {Initializer::Kind::kUniform, 1})),
      target_projection_(root / "project_q", {c.contrast_width, c.code_width}),
      context_projection_(root / "project_hid", {c.contrast_width, encoder.width()}) {}

ContrastiveHead::Losses ContrastiveHead::operator()(Tensor waveform, Tensor temperatures,
                                                    const nn::Mode& mode,
                                                    const ContrastiveConfig& config) const {
  const graph::Graph::Scope scope(*waveform.graph, "contrastive_head");
  const Tensor extracted =
      ops::scale_gradient(encoder_.extract(waveform), config.extractor_gradient);
  const auto [normalized, mask, context] = encoder_.encode(extracted, mode, true);

  const Tensor scores =
      ops::linear(ops::dropout(normalized, mode.training ? config.quantizer_dropout : 0),
                  score_weight_, score_bias_);
  const Tensor noisy = mode.training ? ops::add_gumbel_noise(scores) : scores;
  const Tensor codes = ops::choose_codes(noisy, codebooks_);
  const Tensor quantized = ops::mix_code_vectors(
      ops::code_weights(noisy, codebooks_, temperatures, codes), codebooks_, code_vectors_);

  const auto [losses, tallies] =
      ops::contrastive_loss({.predictions = context_projection_(context),
                             .targets = target_projection_(quantized),
                             .mask = mask,
                             .negatives = ops::draw_negatives(mask, config.negatives),
                             .codes = codes,
                             .temperature = config.temperature});
  return {losses, ops::times_masked_frames(ops::unused_code_share(scores, codebooks_, mask), mask),
          ops::times_masked_frames(ops::mean_square(extracted), mask), tallies};
}

}  // namespace headroom::wav2vec2
