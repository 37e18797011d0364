#pragma once

#include "train/setup/listing.h"

// With model.init, the keys that the user leaves out follow from the model and the corpus.
// docs/fine-tuning.md gives the rules. None depends on the hardware.
namespace headroom::train {

using nn::Choice;

// Sets those keys. Without `training`, it sets only those that follow from the model.
std::vector<Choice> choose_fine_tuning(Config& config, const Listing* training,
                                       const Listing* validation);
// A table for the log.
std::string describe(const std::vector<Choice>& choices);

// For a run that is resumed: those keys keep the values that it had, and count as given.
void keep_fine_tuning(Config& config, const Config& before);

}  // namespace headroom::train
