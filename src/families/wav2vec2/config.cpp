#include "families/wav2vec2/config.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/error.h"
#include "nn/keys.h"

namespace headroom::wav2vec2 {
namespace {

constexpr size_t kMostConvolutions = 32;
constexpr double kMostSamplesPerFrame = 65536;

double product_of(const std::vector<int>& factors) {
  return std::accumulate(factors.begin(), factors.end(), 1.0, std::multiplies());
}

void declare_spans(Schema& schema, const std::string& key, MaskingConfig::Spans& spans) {
  schema.add(key + "probability", spans.probability, {0, 1},
             "The share that the spans would cover if none overlapped; 0 is no mask");
  schema.add(key + "length", spans.length, nn::kWidth, "Length of a masked span");
  schema.add(key + "minimum", spans.minimum, {0, 1000}, "Fewest spans in an utterance");
}

}  // namespace

void Config::declare(Schema& schema) {
  const std::string key = "model.wav2vec2.";
  schema.add(key + "conv_channels", conv_channels, nn::kWidth,
             "Channels of the feature extractor's convolutions");
  schema.add(key + "conv_taps", conv_taps, {1, 1024}, "Taps of those convolutions");
  schema.add(key + "conv_strides", conv_strides, {1, 1024}, "Strides of those convolutions");
  schema.add(key + "conv_biases", conv_biases, "Whether they have biases");
  schema.add_choice(key + "conv_norm", conv_norm, {"group", "layer"},
                    "Over time after the first layer, or over the channels after each");
  schema.add(key + "position_taps", position_taps, {1, 1024}, "Taps of the positional convolution");
  schema.add(key + "position_groups", position_groups, nn::kWidth,
             "Groups of the positional convolution");
  schema.add(key + "norm_first", norm_first, "Normalise before each branch, as Large does");
  schema.add(key + "codebooks", codebooks, {1, 16},
             "Codebooks of the contrastive head's quantizer");
  schema.add(key + "codebook_entries", codebook_entries, {2, 8192}, "Entries in each codebook");
  schema.add(key + "code_width", code_width, nn::kWidth,
             "Width of one vector from each codebook, side by side");
  schema.add(key + "contrast_width", contrast_width, nn::kWidth,
             "Width of the space in which the cosines are taken");
}

void Config::validate(int encoder_width) const {
  const size_t layers = conv_channels.size();
  if (layers == 0 || layers > kMostConvolutions || conv_taps.size() != layers ||
      conv_strides.size() != layers) {
    refuse(
        "model.wav2vec2 has {} conv_channels, {} conv_taps and {} conv_strides. Give all the same "
        "number, from 1 to {}.",
        layers, conv_taps.size(), conv_strides.size(), kMostConvolutions);
  }
  if (product_of(conv_strides) > kMostSamplesPerFrame) {
    refuse("model.wav2vec2.conv_strides multiply to more than {}. Lower them.",
           kMostSamplesPerFrame);
  }
  if (encoder_width % position_groups != 0) {
    refuse("model.wav2vec2.position_groups is {}. Make it divide model.encoder.width ({}).",
           position_groups, encoder_width);
  }
  if (code_width % codebooks != 0) {
    refuse("model.wav2vec2.codebooks is {}. Make it divide model.wav2vec2.code_width ({}).",
           codebooks, code_width);
  }
}

int Config::samples_per_frame() const { return static_cast<int>(product_of(conv_strides)); }

int Config::receptive_field() const {
  int samples = 1;
  for (size_t i = conv_taps.size(); i-- > 0;)
    samples = (samples - 1) * conv_strides[i] + conv_taps[i];
  return samples;
}

void MaskingConfig::declare(Schema& schema) {
  declare_spans(schema, "model.masking.time.", time);
  declare_spans(schema, "model.masking.channels.", channels);
}

void ContrastiveConfig::declare(Schema& schema) {
  const std::string key = "loss.contrastive.";
  constexpr Range kTemperature = {1e-3, 100};
  schema.add(key + "negatives", negatives, {1, 1024}, "Negative examples for each masked frame");
  schema.add(key + "temperature", temperature, kTemperature, "What the cosines are divided by");
  schema.add(key + "diversity_weight", diversity_weight, {0, 1000},
             "Weight of the loss on the share of the codebooks that a group leaves unused");
  schema.add(key + "feature_penalty", feature_penalty, {0, 1000},
             "Weight of the mean square of the feature extractor's output");
  schema.add(key + "extractor_gradient", extractor_gradient, {0, 1},
             "Factor on the gradient that enters the feature extractor");
  schema.add(key + "gumbel_start", gumbel_start, kTemperature, "The quantizer's first temperature");
  schema.add(key + "gumbel_end", gumbel_end, kTemperature, "The quantizer's lowest temperature");
  schema.add(key + "gumbel_decay", gumbel_decay, {0, 1},
             "The factor on that temperature from one step to the next");
  schema.add("model.dropout.quantizer", quantizer_dropout, nn::kDropoutRate,
             "Before wav2vec 2.0's quantizer");
}

double ContrastiveConfig::gumbel_temperature(int64_t step) const {
  return std::max(gumbel_start * std::pow(gumbel_decay, static_cast<double>(step - 1)), gumbel_end);
}

}  // namespace headroom::wav2vec2
