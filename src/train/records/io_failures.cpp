#include "train/records/io_failures.h"

#include <algorithm>

#include "io/retry.h"
#include "run/incident_log.h"

namespace headroom::train {

void together_with_files(const comm::World& world, const std::function<void()>& work) {
  bool failed_otherwise = false;
  try {
    world.together([&] {
      try {
        work();
      } catch (const IoError&) {
        throw;
      } catch (...) {
        failed_otherwise = true;
        throw;
      }
    });
  } catch (const comm::SharedError& error) {
    if (world.any(failed_otherwise)) throw;
    throw SharedIoError(error.status(), error.what());
  }
}

bool spoils_state(const comm::SharedError& error) {
  return error.status() == ExitStatus::kFault &&
         dynamic_cast<const SharedIoError*>(&error) == nullptr;
}

ExitStatus recording_io_errors(const comm::World& world, const Launch& launch,
                               const std::function<ExitStatus()>& run) {
  const auto record = [&](bool failed) {
    run::record_last_io_errors(world, launch.run(), failed, [&] { return launch.holds_folder(); });
  };
  ExitStatus status{};
  try {
    status = run();
  } catch (const Error& error) {
    // The other ranks know nothing of an error that is not shared.
    if (world.size() == 1 || dynamic_cast<const comm::SharedError*>(&error) != nullptr)
      record(true);
    throw;
  }
  record(false);
  return status;
}

}  // namespace headroom::train
