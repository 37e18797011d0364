#include "nn/transducer.h"

#include "kernels/conv/context_conv.h"
#include "ops/conv/context_conv.h"
#include "ops/loss/simple_loss.h"
#include "ops/nn/gradient_modifiers.h"
#include "ops/nn/pointwise.h"

namespace headroom::nn {
namespace {

using Scope = graph::Graph::Scope;

constexpr float kProjectionScale = 0.25F;

// The blank's row is the start symbol. For an LSTM predictor it is zero, and is not trained.
Parameter make_embedding(const Module& module, int blank, int64_t width, bool stateless) {
  const Initializer normal = Initializer::normal(1);
  return module.parameter(
      "weight", {blank + 1, width},
      stateless ? normal : normal.with_patch(blank * width, (blank + 1) * width, 0));
}

// The forget gates start open.
std::vector<ops::LstmWeights> make_layers(const Module& module, int count, int64_t width) {
  const Initializer uniform = Initializer::for_fan_in(width);
  std::vector<ops::LstmWeights> layers(count);
  for (int layer = 0; layer < count; ++layer) {
    const std::string suffix = "_l" + std::to_string(layer);
    layers[layer] = {
        module.parameter("weight_ih" + suffix, {4 * width, width}, uniform),
        module.parameter("weight_hh" + suffix, {4 * width, width}, uniform),
        module.parameter("bias_ih" + suffix, {4 * width}, uniform.with_patch(width, 2 * width, 1)),
        module.parameter("bias_hh" + suffix, {4 * width}, uniform.with_patch(width, 2 * width, 0))};
  }
  return layers;
}

}  // namespace

Transducer::Transducer(const Module& root, const ModelConfig& config, int encoder_width)
    : config_(config.transducer),
      blank_(config.vocabulary),
      durations_(config.has_durations() ? config_.durations : std::vector<int>()),
      encoder_projection_(root / (is_stateless() ? "joiner.encoder_proj" : "encoder_projector"),
                          {config_.joint_width, encoder_width}, true,
                          is_stateless() ? kProjectionScale : 0),
      embedding_(make_embedding(root / "decoder.embedding", blank_, config_.predictor_width,
                                is_stateless())),
      layers_(make_layers(root / "decoder.lstm", is_stateless() ? 0 : config_.predictor_layers,
                          config_.predictor_width)),
      context_weight_(
          is_stateless() && config_.context > 1
              ? Affine(root / "decoder.conv",
                       {config_.predictor_width, kernels::kContextGroup, config_.context}, false)
                    .weight
              : Parameter{}),
      predictor_projection_(
          root / (is_stateless() ? "joiner.decoder_proj" : "decoder.decoder_projector"),
          {config_.joint_width, config_.predictor_width}, true,
          is_stateless() ? kProjectionScale : 0),
      output_(root / (is_stateless() ? "joiner.output_linear" : "joint.head"),
              {blank_ + 1 + std::ssize(durations_), config_.joint_width}) {
  if (!is_stateless()) return;
  simple_ = {
      {root / "simple_am_proj", {blank_ + 1, encoder_width}, true, kProjectionScale},
      {root / "simple_lm_proj", {blank_ + 1, config_.predictor_width}, true, kProjectionScale}};
}

Tensor Transducer::project(Tensor encoded) const {
  const Scope scope(*encoded.graph, "encoder_projector");
  return encoder_projection_(encoded);
}

Tensor Transducer::predict(Tensor history, const Mode& mode) const {
  Tensor x = ops::embedding(history, embedding_, is_stateless() ? -1 : blank_);
  for (const ops::LstmWeights& layer : layers_) {
    x = ops::dropout(ops::lstm(x, layer), mode.dropout.predictor);
  }
  if (!is_stateless()) return x;
  const ops::Balancing unit_size{.least_positive = 0,
                                 .most_positive = 1,
                                 .least_size = 0.5,
                                 .most_size = 1,
                                 .chance = mode.training ? 0.05 : 0};
  x = ops::balance(x, unit_size);
  return context_weight_ ? ops::balance(ops::context_conv(x, context_weight_), unit_size) : x;
}

Transducer::Losses Transducer::losses(Tensor encoded, Tensor projected, Tensor history,
                                      const Mode& mode, const LossConfig& options) const {
  const Scope decoder(*history.graph, "decoder");
  const Tensor predicted = predict(history, mode);
  const Tensor other_side = predictor_projection_(predicted);

  const Scope joint(*history.graph, "joint");
  ops::SimpleLoss simple;
  if (simple_ && options.pruning.range > 0) {
    const Tensor by_frame = simple_->encoder(encoded);
    simple = ops::simple_loss(by_frame, simple_->predictor(predicted), history,
                              {blank_, options.pruning.predictor_share, options.pruning.range});
  }
  return {ops::transducer_loss(projected, other_side, history, output_.weight, output_.bias,
                               {.blank = blank_,
                                .durations = durations_,
                                .activation = config_.activation,
                                .dropout = mode.dropout.joint,
                                .sigma = options.sigma,
                                .omega = options.omega,
                                .fastemit = options.fastemit,
                                .clamp = options.clamp,
                                .windows = simple.windows}),
          simple.losses};
}

ops::SearchResult Transducer::search(Tensor projected, int beam, int unknown, Tensor guide,
                                     int chunk_frames) const {
  return ops::transducer_search(projected,
                                {.embedding = embedding_,
                                 .layers = layers_,
                                 .projection_weight = predictor_projection_.weight,
                                 .projection_bias = predictor_projection_.bias,
                                 .activation = config_.activation,
                                 .output_weight = output_.weight,
                                 .output_bias = output_.bias,
                                 .blank = blank_,
                                 .durations = durations_,
                                 .max_symbols = config_.max_symbols,
                                 .context_weight = context_weight_,
                                 .unknown = unknown},
                                beam, guide, chunk_frames);
}

}  // namespace headroom::nn
