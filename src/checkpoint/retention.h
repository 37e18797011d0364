#pragma once

#include <set>

#include "checkpoint/checkpoint.h"

// The checkpoints of a run folder.
namespace headroom::checkpoint {

fs::path checkpoint_path(const fs::path& run, int64_t step);
// Where one launch writes a checkpoint before it is whole. What is left of another cannot reach it.
fs::path unfinished_path(const fs::path& run, int64_t step, std::string_view launch);

// Ascending.
std::vector<int64_t> saved_steps(const fs::path& run);

// Removes all but the `newest` and those to `spare`, and what interrupted saves left behind.
void prune(const fs::path& run, int newest, const std::set<int64_t>& spare);

// The newest that is saved and no newer than `step`; 0 if there is none.
int64_t newest_up_to(const fs::path& run, int64_t step);
// Renames those after `step` to step-N.diverged, so that no run resumes from them.
void set_aside_after(const fs::path& run, int64_t step);

struct Fallback {
  std::unique_ptr<Checkpoint> sound;  // Null for a run without checkpoints.
  std::vector<std::string> damage;    // A message for each newer one.
};
// Collective: the ranks share the reading. Newer, damaged checkpoints are renamed, never removed.
// Refuses a run that has only damaged ones.
Fallback open_newest_sound(const comm::World& world, const fs::path& run);

// For reading a run's model, on one rank: the newest checkpoint whose weights are sound. It warns
// of newer ones, and changes nothing. `steps` are the run's, and not empty.
fs::path newest_usable(const fs::path& run, const std::vector<int64_t>& steps, Weights weights);

}  // namespace headroom::checkpoint
