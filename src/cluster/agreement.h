#pragma once

#include <string>
#include <string_view>

#include "comm/world.h"
#include "formats/settings.h"

// These checks are collective. Ranks with different builds, settings or data would hang, or
// silently train nonsense, so each check refuses a rank that differs from rank 0.
namespace headroom::cluster {

void require_same_build(const comm::World& world);
void require_same_settings(const comm::World& world, const Settings& settings);
// `what` names the fingerprinted data in the error message: "this rank sees other <what> ...".
void require_same_contents(const comm::World& world, uint64_t fingerprint, std::string_view what);

}  // namespace headroom::cluster
