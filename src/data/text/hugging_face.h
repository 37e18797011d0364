#pragma once

#include <memory>
#include <string>

#include "data/text/tokenizer.h"

namespace headroom::data {

inline constexpr const char* kHuggingFaceFile = "tokenizer.json";

// Reads a tokenizer.json of the kind that Transformers converts from SentencePiece: BPE or Unigram,
// with the Metaspace pre-tokenizer. It also reads a ByteBpe. Refuses any other component, and names
// it. `path` is for messages.
std::unique_ptr<Tokenizer> parse_hugging_face_tokenizer(std::string contents, const fs::path& path);

}  // namespace headroom::data
