#pragma once

#include "graph/runtime/execution.h"
#include "run/incident.h"

namespace headroom::run {

// Throws an Incident if the instruction has just written a value that is not finite. The incident
// names the op and the utterances to skip, and its message starts with `preface`.
void require_finite(const graph::Execution& execution, int instruction, const nn::MicroBatch& batch,
                    const std::string& preface = "");

}  // namespace headroom::run
