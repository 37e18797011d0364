#pragma once

#include "data/text/tokenizer.h"

namespace headroom::interop {

enum class BlankPlace { kFirst, kLast };

// The contents of a tokens.txt, as icefall and sherpa-onnx read it: a line for each token, with its
// symbol and its id. The blank is <blk>.
std::string token_list(const data::Tokenizer& tokenizer, BlankPlace blank);

}  // namespace headroom::interop
