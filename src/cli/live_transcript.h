#pragma once

#include "data/audio/audio_pipe.h"
#include "infer/inference.h"

namespace headroom::cli {

// Prints the text of standard input as it is spoken or, with `timestamps`, a line of JSON for each
// word once the next has begun.
ExitStatus transcribe_standard_input(const infer::Inference& inference,
                                     const data::AudioPipe::Options& options, bool timestamps);

}  // namespace headroom::cli
