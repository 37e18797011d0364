#pragma once

#include <optional>

#include "checkpoint/checkpoint.h"
#include "data/augment/augmenter.h"
#include "data/store/corpus.h"
#include "plan/workload.h"
#include "train/records/validator.h"

namespace headroom::train {

// What a run takes over from a checkpoint or from model.init.
struct Start {
  Config config;
  std::unique_ptr<checkpoint::Checkpoint> resumed;
  std::unique_ptr<formats::TensorSource> initial_weights;  // From model.init.
  std::unique_ptr<data::Tokenizer> tokenizer;
};

// All that a run starts from, checked before any memory is planned, with the vocabulary and the
// groups settled. Constructing it is collective.
struct RunInputs : Start {
  RunInputs(const comm::World& world, const Recipe& recipe, const fs::path& run, int threads);

  plan::Workload workload() const;

  std::vector<std::string> damage;  // On rank 0: why each newer checkpoint was passed over.
  std::unique_ptr<data::Corpus> training, noise;
  std::optional<ValidationData> validation;
  uint64_t fingerprint = 0;                    // Of the training data and the noise.
  std::optional<uint64_t> init_fingerprint;    // Of model.init, unless the run is resumed.
  std::unique_ptr<data::Augmenter> augmenter;  // Null if no waveform is augmented.
};

// What a start in `run` would take over. Refuses a recipe that could not go on there.
Start open_start(const Recipe& recipe, const fs::path& run);

// Refuses what no run could start from, without touching the disk.
void check_recipe(const Config& config);

}  // namespace headroom::train
