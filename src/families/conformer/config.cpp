#include "families/conformer/config.h"

#include <bit>

#include "base/error.h"
#include "nn/keys.h"

namespace headroom::conformer {

void Config::declare(Schema& schema) {
  const std::string key = "model.encoder.";
  schema.add(key + "conv_kernel", conv_kernel, {1, 255}, "Taps of the depthwise convolution");
  schema.add_choice(key + "conv_norm", conv_norm, {"batch", "layer"},
                    "The norm after that convolution");
  nn::declare_activation(schema, key + "activation", activation,
                         "The activation in a Conformer's blocks");
  schema.add_choice(key + "subsampling", subsampling, {"dw_striding", "striding"},
                    "FastConformer's separable convolutions, or Conformer's dense ones");
  schema.add(key + "subsampling_factor", subsampling_factor, {2, 32},
             "Feature frames for each frame of a Conformer; a power of two");
  schema.add(key + "subsampling_channels", subsampling_channels, nn::kWidth,
             "Channels of the subsampling convolutions");
  schema.add(key + "biases", biases, "Biases in the feed-forward and attention layers");
  schema.add(key + "conv_biases", conv_biases, "Biases in the blocks' convolutions");
  schema.add(key + "scale_input", scale_input, "Multiply the first block's input by sqrt(width)");
  schema.add(key + "causal_subsampling", causal_subsampling,
             "The subsampling convolutions see no later frames");
  schema.add(
      key + "causal_conv", causal_conv,
      "The blocks' convolutions see no later frames. With causal_subsampling, the model streams");
}

void Config::validate() const {
  if (conv_kernel % 2 == 0 && !causal_conv)
    refuse("model.encoder.conv_kernel is {}. Make it odd.", conv_kernel);
  if (!std::has_single_bit(static_cast<unsigned>(subsampling_factor)))
    refuse("model.encoder.subsampling_factor is {}. Make it a power of two.", subsampling_factor);
}

}  // namespace headroom::conformer
