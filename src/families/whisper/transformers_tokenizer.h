#pragma once

#include <memory>

#include "data/text/byte_bpe.h"
#include "families/whisper/config.h"

// The tokenizer's files in a Hugging Face folder.
namespace headroom::whisper {

// Reads tokenizer.json, or else vocab.json and merges.txt, and sets the config's numbers of control
// tokens. Older files lack the timestamps, which are then added.
std::unique_ptr<data::ByteBpe> read_transformers_tokenizer(const fs::path& model, int vocabulary,
                                                           Config& config);

// Writes the files of both kinds, since versions of Transformers differ in which they load.
void write_transformers_tokenizer(const data::ByteBpe& tokenizer, const fs::path& folder);

}  // namespace headroom::whisper
