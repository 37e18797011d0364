#pragma once

#include "data/text/tokenizer.h"

namespace headroom::interop::icefall {

// The tokenizer of a checkpoint with so many outputs, without their first, which is the blank.
// `given` is a SentencePiece model, a tokens.txt or their folder. If it is empty, they are sought
// beside the checkpoint, and in data/lang_bpe_N of the two folders above it.
std::unique_ptr<data::Tokenizer> read_tokens(const fs::path& given, const fs::path& checkpoint,
                                             int outputs);

}  // namespace headroom::interop::icefall
