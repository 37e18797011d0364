#pragma once

#include <functional>

#include "comm/world.h"
#include "train/setup/launch.h"

// A failing disk and a failing GPU both end a run with ExitStatus::kFault. They are told apart
// because after a disk failure the model's state is still sound, and worth saving.
namespace headroom::train {

class SharedIoError : public comm::SharedError {
 public:
  using SharedError::SharedError;
};

// World::together, but it throws a SharedIoError if every rank that failed had an IoError.
void together_with_files(const comm::World& world, const std::function<void()>& work);

bool spoils_state(const comm::SharedError& error);

// Collective. However `run` ends, its last I/O errors become incidents, if the disk takes them.
ExitStatus recording_io_errors(const comm::World& world, const Launch& launch,
                               const std::function<ExitStatus()>& run);

}  // namespace headroom::train
