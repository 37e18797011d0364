#pragma once

#include "checkpoint/checkpoint.h"
#include "comm/world.h"
#include "train/setup/config.h"

namespace headroom::train {

// What a run takes over from a checkpoint or from model.init.
struct Start {
  Config config;
  std::unique_ptr<checkpoint::Checkpoint> resumed;
  std::unique_ptr<formats::TensorSource> initial_weights;  // From model.init.
  std::unique_ptr<formats::TensorSource> base_weights;     // Of a resumed run with adapters.
  nn::ModelConfig initial_model;               // The model that those weights belong to.
  std::unique_ptr<data::Tokenizer> tokenizer;  // Null if the run must learn one.
  std::vector<std::string> damage;  // On rank 0: why each newer checkpoint was passed over.
  std::optional<uint64_t> init_fingerprint;  // Of model.init, unless the run is resumed.
};

// Collective. Opens the run's newest sound checkpoint, or else model.init, and settles the config
// with it. Refuses a recipe that could not go on in this run folder.
Start take_over(const comm::World& world, const Recipe& recipe, const fs::path& run);

// The same for `submit`, on one rank. It verifies no checkpoint, and changes nothing in the folder.
Start open_start(const Recipe& recipe, const fs::path& run);

}  // namespace headroom::train
