#pragma once

#include "comm/world.h"
#include "run/card_check.h"
#include "train/setup/config.h"

namespace headroom::train {

// Collective. Trains into the run folder, going on from its newest checkpoint if it has one.
ExitStatus train(const comm::World& world, const Recipe& recipe, const fs::path& run,
                 const run::CardCheck& check);

}  // namespace headroom::train
