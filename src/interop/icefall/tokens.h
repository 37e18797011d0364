#pragma once

#include "data/text/tokenizer.h"

namespace headroom::interop::icefall {

// Reads the tokenizer of a checkpoint that has `outputs` outputs, of which the first is the blank
// and is left out. `given` is a SentencePiece model, a tokens.txt or their folder. If it is empty,
// they are sought beside the checkpoint, and in data/lang_bpe_N of the two folders above it.
std::unique_ptr<data::Tokenizer> read_tokens(const fs::path& given, const fs::path& checkpoint,
                                             int outputs);

}  // namespace headroom::interop::icefall
