#pragma once

#include "nn/network.h"

namespace headroom::infer {

// Runs a network that has been fed. Throws a run::Incident if its search gets values that are not
// finite, for which it would silently return nonsense.
void run_checked(graph::Execution& execution, const nn::Network& network,
                 const nn::MicroBatch& batch);

}  // namespace headroom::infer
