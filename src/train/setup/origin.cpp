#include "train/setup/origin.h"

#include <numeric>

#include "checkpoint/fingerprint.h"
#include "families/open_model.h"

namespace headroom::train {
namespace {

fs::path name_of_model(const fs::path& path) { return (path / "").parent_path().filename(); }

// A model may have a file for each of many ranks, so only a few open it just to check it.
constexpr int kMostReaders = 16;

// Collective. The first `readers` ranks divide the tensors, and the others need no `weights`.
uint64_t shared_fingerprint(const comm::World& world, const formats::TensorSource* weights,
                            int readers) {
  uint64_t sum = 0;
  world.patiently([&] {
    if (world.rank() < readers) sum = checkpoint::fingerprint_of(*weights, world.rank(), readers);
  });
  return world.sum(sum);
}

// Returns nothing if `may_be_absent` is set and no model can be read at the path.
std::optional<uint64_t> fingerprint_at(const comm::World& world, const fs::path& path,
                                       bool may_be_absent) {
  if (path.empty()) return std::nullopt;
  try {
    interop::SavedModel model;
    world.together([&] {
      if (world.rank() < kMostReaders) model = families::open_model(path);
    });
    return shared_fingerprint(world, model.weights.get(), std::min(world.size(), kMostReaders));
  } catch (const Error& error) {
    if (error.status() != ExitStatus::kRefused || !may_be_absent) throw;
    return std::nullopt;
  }
}

}  // namespace

uint64_t fingerprint_of(const comm::World& world, const formats::TensorSource& weights) {
  return shared_fingerprint(world, &weights, world.size());
}

fs::path checked_origin(const comm::World& world, const checkpoint::Checkpoint& resumed,
                        const fs::path& run, const fs::path& init) {
  fs::path recorded;
  world.together([&] { recorded = configured<Config>(resumed.config()).init; });
  // The initial model may have been deleted, or left behind when the run was moved. But a missing
  // model with a different name is more likely a typing error.
  const bool may_be_absent = init.empty() || name_of_model(init) == name_of_model(recorded);
  const std::optional<uint64_t> offered = fingerprint_at(world, init, may_be_absent);
  // A checkpoint of release 0.1.0 has only the path.
  std::optional<uint64_t> expected = resumed.progress().init_fingerprint;
  if (offered && !expected && init != recorded) expected = fingerprint_at(world, recorded, true);
  world.together([&] {
    if (!offered || (!recorded.empty() && (!expected || offered == expected))) return;
    refuse(
        "{0}: this run began from {1}, and model.init={2} holds other weights. "
        "To train those, give --out a new folder. "
        "To go on with this run: headroom train {3} model.init= --out {0}",
        run.string(),
        recorded.empty() ? "random weights" : "the weights that were in " + recorded.string(),
        init.string(), (run / "config.yaml").string());
  });
  return offered && expected ? init : recorded;
}

}  // namespace headroom::train
