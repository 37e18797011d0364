#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "io/files.h"
#include "run/card_check.h"

namespace headroom::train {

// Collective. Runs the saved batch of an incident with the last weights saved before it, and
// looks at every op's output. Prints what it finds, and changes nothing in the run folder.
// Returns kFailed if the batch goes wrong again.
ExitStatus replay(const comm::World& world, const fs::path& run, int64_t incident,
                  const std::vector<std::string>& overrides, const run::CardCheck& check);

}  // namespace headroom::train
