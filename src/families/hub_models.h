#pragma once

#include "comm/world.h"
#include "hub/name.h"

namespace headroom::families {

// The folder or .nemo file that an hf:// name stands for, which is downloaded if need be.
fs::path download_model(const fs::path& name);

// Collective. Rank 0 downloads a model of the hub, after which every rank can open it. Returns its
// name with the commit as the revision. Any other path is returned as it is.
fs::path fetch_model(const comm::World& world, const fs::path& model);

}  // namespace headroom::families
