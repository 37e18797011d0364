#pragma once

#include <optional>

#include "checkpoint/checkpoint.h"
#include "data/augment/augmenter.h"
#include "data/store/corpus.h"
#include "plan/workload.h"
#include "train/setup/start.h"
#include "train/setup/validation_data.h"

namespace headroom::train {

// All that a run starts from, checked before any memory is planned, with the vocabulary and the
// groups settled. Constructing it is collective.
struct RunInputs : Start {
  RunInputs(const comm::World& world, const Recipe& recipe, const fs::path& run, int threads);

  plan::Workload workload() const;

  std::unique_ptr<data::Corpus> training, noise;
  std::optional<ValidationData> validation;
  uint64_t fingerprint = 0;  // Of the training data and the noise.

  std::unique_ptr<data::Augmenter> augmenter;  // Null if no waveform is augmented.

 private:
  void survey_data(const comm::World& world);
  void open_data(const comm::World& world, const fs::path& run, int threads);
  // Sets the keys that follow from the data and the number of ranks, where the user has not.
  void choose_defaults(const comm::World& world);

  plan::Survey survey_;  // Whole only on rank 0, which makes the plan.
};

// Refuses what no run could start from, without touching the disk.
void check_recipe(const Config& config);

}  // namespace headroom::train
