#pragma once

#include <memory>

#include "interop/saved_model.h"

// A run with adapters keeps the model that they adapt once, in a folder beside its checkpoints.
namespace headroom::families {

inline constexpr const char* kBaseFolder = "base";

// Writes the run's base model, in place of any earlier one. Returns its fingerprint.
uint64_t store_base(const fs::path& run, nn::ModelConfig config,
                    const data::FrontEndConfig& front_end, const data::Tokenizer& tokenizer,
                    const formats::TensorSource& weights);

// The model.init of the run that saved the checkpoint.
fs::path recorded_init(const checkpoint::Checkpoint& saved);

// Whether the checkpoint's run folder holds its base model.
bool has_own_base(const checkpoint::Checkpoint& saved);

// The base model of a checkpoint that has one. If the run folder lacks it, as when the checkpoint
// has been copied out, model.init serves while it holds the same weights.
std::unique_ptr<formats::TensorSource> open_base(const checkpoint::Checkpoint& saved);

}  // namespace headroom::families
