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
};

}  // namespace headroom::interop
