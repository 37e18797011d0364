#pragma once

#include "train/setup/learner.h"
#include "train/setup/start.h"

namespace headroom::train {

// Collective. Gives the learner its first state: a checkpoint's, the weights of model.init, or
// random ones. It takes the start's weights, and so closes their files. A run with adapters also
// gets its base model into the folder `run`, and this then returns that model's fingerprint.
std::optional<uint64_t> load_initial_state(Start& start, Learner& learner, const fs::path& run,
                                           int64_t last_step);

}  // namespace headroom::train
