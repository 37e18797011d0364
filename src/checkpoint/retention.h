#pragma once

#include <set>

#include "checkpoint/checkpoint.h"

// The checkpoints of a run folder.
namespace headroom::checkpoint {

fs::path checkpoint_path(const fs::path& run, int64_t step);
// The folder in which a launch writes a checkpoint until it is complete. The name includes the
// launch, so that leftover processes of an earlier launch cannot write into it.
fs::path unfinished_path(const fs::path& run, int64_t step, std::string_view launch);

// The steps that have a checkpoint, in ascending order.
std::vector<int64_t> saved_steps(const fs::path& run);

// Removes all checkpoints except the last `newest` and the steps in `spare`. Also removes what
// interrupted saves left behind.
void prune(const fs::path& run, int newest, const std::set<int64_t>& spare);

// The latest saved step that is at most `step`, or 0 if there is none.
int64_t newest_up_to(const fs::path& run, int64_t step);
// Renames the checkpoints after `step` to step-N.diverged, so that no run resumes from them.
void set_aside_after(const fs::path& run, int64_t step);

struct Fallback {
  std::unique_ptr<Checkpoint> sound;  // Null for a run without checkpoints.
  std::vector<std::string> damage;    // A message for each newer checkpoint, which is damaged.
};
// Opens the newest undamaged checkpoint. It is collective: the ranks share the verification. Newer,
// damaged checkpoints are renamed, never removed. Refuses if every checkpoint is damaged.
Fallback open_newest_sound(const comm::World& world, const fs::path& run);

// Finds the newest checkpoint with undamaged weights, for reading a run's model on one rank. Warns
// of newer, damaged checkpoints, and changes no files. `steps` is the run's saved_steps(), and must
// not be empty.
fs::path newest_usable(const fs::path& run, const std::vector<int64_t>& steps, Weights weights);

}  // namespace headroom::checkpoint
