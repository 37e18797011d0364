#pragma once

#include <optional>

#include "families/zipformer/layer.h"

namespace headroom::zipformer {

// Layers of one width, at a frame rate of their own. Its input and result have the encoder's.
class LayerStack {
 public:
  LayerStack(const nn::Module& module, const Config& config, int index);

  // `channel_skips` are the two draws that all stacks share.
  Tensor operator()(Tensor x, Tensor channel_skips, const Ramps& ramps) const;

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
