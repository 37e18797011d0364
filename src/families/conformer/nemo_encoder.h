#pragma once

#include "interop/nemo/encoders.h"

namespace headroom::conformer {

// How the encoder is written in NeMo's config, and what NeMo calls its tensors.
interop::nemo::EncoderFormat nemo_encoder();

}  // namespace headroom::conformer
