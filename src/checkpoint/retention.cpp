#include "checkpoint/retention.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "comm/heartbeat.h"
#include "formats/tensor_files.h"
#include "io/names.h"

namespace headroom::checkpoint {
namespace {

constexpr const char* kUnfinished = ".partial";

fs::path checkpoints_folder(const fs::path& run) { return run / "checkpoints"; }

// Returns the message of the lowest rank that found damage, or an empty string if none did.
std::string find_damage(const comm::World& world, const fs::path& folder,
                        std::unique_ptr<Checkpoint>& opened) {
  std::string damage;
  world.together([&] {
    try {
      opened = std::make_unique<Checkpoint>(folder, Weights::kLatest,
                                            Checkpoint::Share{world.rank(), world.size()});
      for (const Checkpoint::Chunk& chunk : opened->own_chunks()) opened->read(chunk);
    } catch (const NewerFormat&) {
      throw;
    } catch (const IoError&) {
      throw;
    } catch (const Error& error) {
      damage = error.what();
    }
  });
  if (const int finder = world.first_with(!damage.empty()); finder < world.size()) {
    world.broadcast(damage, finder);
  } else if (world.sum(opened->mismatch()) != 0) {
    damage = fmt::format(
        "{}: one file repeats another rank's chunks, or lacks some. Restore it, or use an earlier "
        "checkpoint.",
        folder.string());
  }
  return damage;
}

fs::path set_aside(const fs::path& folder, const char* why = ".damaged") {
  fs::path aside = folder.string() + why;
  while (io::exists(aside)) aside += "+";
  io::rename(folder, aside);
  return aside;
}

}  // namespace

fs::path checkpoint_path(const fs::path& run, int64_t step) {
  return checkpoints_folder(run) / fmt::format("step-{}", step);
}

fs::path unfinished_path(const fs::path& run, int64_t step, std::string_view launch) {
  return fmt::format("{}.{}{}", checkpoint_path(run, step).string(), launch, kUnfinished);
}

std::vector<int64_t> saved_steps(const fs::path& run) {
  // Both of these throw for a folder that cannot be read, which must not pass for an empty one.
  if (!io::exists(checkpoints_folder(run))) return {};
  std::vector<int64_t> steps;
  for (const fs::path& path : io::list(checkpoints_folder(run))) {
    const std::string name = path.filename().string();
    const int64_t step = leading_integer(name.c_str() + name.find('-') + 1);
    if (path == checkpoint_path(run, step)) steps.push_back(step);
  }
  std::sort(steps.begin(), steps.end());
  return steps;
}

void prune(const fs::path& run, int newest, const std::set<int64_t>& spare) {
  if (!io::exists(checkpoints_folder(run))) return;
  const std::vector<int64_t> steps = saved_steps(run);
  // Rename a checkpoint before removing it, so that a half-removed one never looks complete.
  for (int i = 0; i < std::ssize(steps) - newest; ++i) {
    if (spare.contains(steps[i])) continue;
    const fs::path doomed = unfinished_path(run, steps[i], "old");
    io::remove(doomed);
    io::rename(checkpoint_path(run, steps[i]), doomed);
  }
  for (const fs::path& path : io::list(checkpoints_folder(run))) {
    if (path.extension() != kUnfinished) continue;
    // Carry on if a folder cannot be removed, or else the remaining folders would fill the disk.
    io::discard(path);
    if (io::look_up(path))
      log::warn("cannot remove {}, which the run no longer needs", path.string());
    comm::heartbeat::beat();
  }
}

int64_t newest_up_to(const fs::path& run, int64_t step) {
  int64_t newest = 0;
  for (const int64_t saved : saved_steps(run)) newest = saved <= step ? saved : newest;
  return newest;
}

void set_aside_after(const fs::path& run, int64_t step) {
  for (const int64_t saved : saved_steps(run)) {
    if (saved > step) set_aside(checkpoint_path(run, saved), ".diverged");
  }
}

Fallback open_newest_sound(const comm::World& world, const fs::path& run) {
  std::vector<int64_t> steps;
  world.on_leader([&] { steps = saved_steps(run); });
  world.broadcast(steps);
  std::reverse(steps.begin(), steps.end());

  Fallback found;
  for (const int64_t step : steps) {
    std::string damage = find_damage(world, checkpoint_path(run, step), found.sound);
    if (damage.empty()) break;
    found.damage.push_back(std::move(damage));
  }
  world.on_leader([&] {
    if (!steps.empty() && found.damage.size() == steps.size()) {
      refuse(
          "{}: every checkpoint of this run is damaged. Restore one, or remove them to start "
          "from step 1.\n  {}",
          run.string(), join(found.damage, "\n  "));
    }
    for (size_t i = 0; i < found.damage.size(); ++i) {
      found.damage[i] = fmt::format(
          "the checkpoint of step {} is damaged, and is now {}; falling back to step "
          "{}. The cause: {}",
          steps[i], set_aside(checkpoint_path(run, steps[i])).filename().string(),
          found.sound->progress().step, found.damage[i].substr(0, found.damage[i].rfind(". ")));
    }
  });
  return found;
}

fs::path newest_usable(const fs::path& run, const std::vector<int64_t>& steps, Weights weights) {
  // The oldest checkpoint is not checked: there is nothing to fall back to, and the caller's own
  // read will report any damage.
  for (size_t i = steps.size() - 1; i > 0; --i) {
    try {
      const Checkpoint saved(checkpoint_path(run, steps[i]), weights);
      for (const auto& [name, shape] : saved.shapes())
        saved.read(name, 0, formats::element_count(shape));
      return checkpoint_path(run, steps[i]);
    } catch (const NewerFormat&) {
      throw;
    } catch (const IoError&) {
      throw;
    } catch (const Error& error) {
      const std::string_view cause = error.what();
      log::warn("the checkpoint of step {} is damaged; falling back to step {}. The cause: {}",
                steps[i], steps[i - 1], cause.substr(0, cause.rfind(". ")));
    }
  }
  return checkpoint_path(run, steps.front());
}

}  // namespace headroom::checkpoint
