#pragma once

#include "run/incident.h"

namespace headroom::run {

// Throws an Incident, which names the op and the utterances to skip, unless all that this
// instruction has just written is finite. `preface` begins its message.
void require_finite(const graph::Execution& execution, int instruction, const nn::MicroBatch& batch,
                    const std::string& preface = "");

}  // namespace headroom::run
