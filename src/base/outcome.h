#pragma once

#include <string_view>

#include "base/error.h"

namespace headroom {

// An error caused by this host's hardware or driver, so the job may succeed on another host.
class HostError : public Error {
 public:
  using Error::Error;
};

// These functions tell the batch script how a job ended, which the launcher's exit status cannot.
// Each appends its line to the file that HEADROOM_OUTCOME names, if that is set. None throws.
namespace outcome {

// Writes `blame HOST`.
void blame(std::string_view host);
// Calls blame() if the error is a HostError.
void blame_for(const std::exception& error, std::string_view host);

// Writes `saved` for kStoppedEarly, and `final STATUS` for a failure or refusal that a restart
// would only repeat. The script cannot rely on srun's status: srun also returns 1 when a host runs
// out of memory, and may return the status of a rank that it killed itself.
void note_status(ExitStatus status);

}  // namespace outcome
}  // namespace headroom
