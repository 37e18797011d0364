#pragma once

#include <memory>

#include "checkpoint/checkpoint.h"
#include "data/features/front_end.h"
#include "data/text/tokenizer.h"
#include "interop/training_notes.h"
#include "nn/config.h"

namespace headroom::interop {

// A trained model, whoever saved it. Its weights stay on the disk until they are loaded.
struct SavedModel {
  nn::ModelConfig config;
  data::FrontEndConfig front_end;
  std::unique_ptr<data::Tokenizer> tokenizer;
  std::unique_ptr<formats::TensorSource> weights;
  TrainingNotes notes;
  fs::path base;  // For a model with adapters, the model.init that it was trained from.
};

// Writes a checkpoint of only a model into an existing folder. Returns its weights' fingerprint.
uint64_t write_model(const nn::ModelConfig& config, const data::FrontEndConfig& front_end,
                     const data::Tokenizer& tokenizer, const formats::TensorSource& weights,
                     const fs::path& folder);

}  // namespace headroom::interop
