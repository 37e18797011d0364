#pragma once

#include "infer/evaluator.h"

namespace headroom::infer {

using TranscribeWhole = std::function<std::vector<Transcript>(std::span<const data::Utterance>)>;

// Decodes an utterance that has more frames than its model takes, in pieces that end in pauses.
// The result has no loss.
Transcript transcribe_in_pieces(const data::Utterance& whole, int most_frames,
                                const data::Tokenizer& tokenizer,
                                const TranscribeWhole& transcribe);

}  // namespace headroom::infer
