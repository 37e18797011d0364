#pragma once

#include "data/text/tokenizer.h"
#include "formats/json.h"
#include "formats/torch_file.h"

// What all of fairseq's checkpoints have in common.
namespace headroom::interop::fairseq {

using Value = formats::Pickle::Value;

inline constexpr int kBlank = 0, kUnknown = 3;  // Their places in a dictionary.
inline constexpr size_t kLongest = 1000;        // Longer texts in a config are cut to this.

// Whether the file has weights, and a config in fairseq's form.
bool is_checkpoint(const formats::TorchFile& file);

// Null where the parent is null, lacks the key, or has None there.
const Value* child(const Value* parent, std::string_view key);
const Value* config_of(const formats::TorchFile& file);
// Before fairseq used Hydra, one flat set of arguments held all sections. That set is then
// returned.
const Value* section_of(const Value* config, std::string_view name);
// A section's options that are plain values, or short lists of them.
nlohmann::json options_of(const Value* section);

// The letters of a fine-tuned model. Older files lack them, and need dict.ltr.txt beside them.
std::unique_ptr<data::Tokenizer> read_dictionary(const formats::TorchFile& file,
                                                 const fs::path& path);

}  // namespace headroom::interop::fairseq
