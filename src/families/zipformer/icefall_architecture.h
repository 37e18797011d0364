#pragma once

#include "checkpoint/weights.h"
#include "formats/settings.h"

namespace headroom::zipformer {

// The keys `model.*` that a Zipformer's tensors imply, since an exported one has no config. Shapes
// give only the product of the heads and `position_width`. Refuses any other kind of model.
Settings read_architecture(const formats::TensorSource& tensors, int mel_bins, int position_width);

}  // namespace headroom::zipformer
