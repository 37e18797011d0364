#pragma once

#include "checkpoint/weights.h"
#include "formats/settings.h"

namespace headroom::zipformer {

// Infers the keys `model.*` from a Zipformer's tensors, since an exported model has no config. The
// shapes give only the product of the head count and `position_width`, so the caller supplies the
// latter. Refuses any other kind of model.
Settings read_architecture(const formats::TensorSource& tensors, int mel_bins, int position_width);

}  // namespace headroom::zipformer
