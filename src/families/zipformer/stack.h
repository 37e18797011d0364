#pragma once

#include <optional>

#include "families/zipformer/layer.h"

namespace headroom::zipformer {

// A stack of layers of one width, which runs at its own frame rate. Its input and its result are at
// the encoder's frame rate.
class LayerStack {
 public:
  LayerStack(const nn::Module& module, const Config& config, int index);

  // `channel_skips` holds each utterance's two random draws for the channel mask. All stacks share
  // them.
  Tensor operator()(Tensor x, Tensor channel_skips, const nn::Horizon& outer,
                    const Ramps& ramps) const;

 private:
  Ramp skip_rate(int layer, const Ramps& ramps) const;

  nn::Module module_, layers_module_;
  Stack shape_;
  int encoding_width_;
  int index_, stacks_;
  Parameter downsampling_;
  std::vector<Layer> layers_;
  std::optional<Bypass> bypass_;
};

}  // namespace headroom::zipformer
