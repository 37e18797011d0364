#include "train/setup/launch.h"

#include <random>

#include "cluster/agreement.h"
#include "comm/launcher.h"
#include "io/names.h"
#include "run/incident_log.h"

namespace headroom::train {
namespace {

constexpr double kSecondsToSeeFolder = 10;

Settings common_settings(const Config& config, const fs::path& run) {
  Settings settings = settings_of(config);
  // These keys are not compared, since different hosts may be started with their own limits.
  std::erase_if(settings, [](const Setting& setting) {
    return setting.key == "train.threads" || setting.key == "memory.device" ||
           setting.key == "memory.host";
  });
  settings.push_back({"--out", {fs::absolute(run).string()}});
  return settings;
}

}  // namespace

Launch::Scratch::~Scratch() {
  if (!folder.empty()) io::discard(folder);
}

Launch::Launch(const comm::World& world, const Config& config, const fs::path& run)
    : run_(run),
      id_(fmt::format("{:08x}", std::random_device()())),
      watchdog_(world.rank(), config.cluster.timeout_seconds) {
  comm::launcher::warn_of_unused_tasks(world.size());
  cluster::require_same_settings(world, common_settings(config, run));
  world.on_leader([&] { run::claim_run_folder(run); });
  world.broadcast(id_);

  const fs::path board = fs::path("live") / id_;
  if (world.leads()) board_folder_.folder = run / board;
  const double timeout = config.cluster.timeout_seconds;
  watchdog_.watch_all(
      {world, run, board,
       timeout > 0 ? std::min(timeout / 2, kSecondsToSeeFolder) : kSecondsToSeeFolder},
      [run](const comm::Verdict& verdict) { run::record_hang(run, verdict); });

  comm::heartbeat::enter(comm::heartbeat::Phase::kPreparing);
  world.on_leader([&] {
    lease_.emplace(run / "live", Lease::Refusal{"a live job is using this run folder",
                                                "End that job, or give --out a new folder."});
    make_folder(run / board);
    for (const fs::path& path : io::list(run / "live")) {
      // A killed job's ranks may still be writing there.
      if (path.filename() != id_ && io::is_folder(path)) io::discard(path);
    }
    clock_.emplace(config.cluster.end_margin_seconds);
  });
}

// Each launch removes the folders of all others under live/.
bool Launch::holds_folder() const { return io::exists(run_ / "live" / id_); }

void Launch::require_folder() const {
  if (holds_folder()) return;
  fail(
      "{}: this run folder was removed, or taken over by another job, so nothing more is saved "
      "there. Give each job its own --out.",
      run_.string());
}

}  // namespace headroom::train
