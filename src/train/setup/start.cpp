#include "train/setup/start.h"

#include "base/log.h"
#include "base/text.h"
#include "checkpoint/retention.h"
#include "data/text/tokenizer.h"
#include "families/base_model.h"
#include "families/hub_models.h"
#include "families/open_model.h"
#include "io/names.h"
#include "train/setup/fine_tuning.h"
#include "train/setup/origin.h"

namespace headroom::train {
namespace {

// Whether this change would make a resumed run a different training run, and so must be refused.
bool defines_the_run(const Config& config, std::string_view change) {
  const auto in = [&](std::string_view prefix) { return change.starts_with(prefix); };
  const bool only_trains = std::ranges::any_of(
      config.model.training_settings(), [&](const Setting& each) { return in(each.key + ":"); });
  return (in("model.") && !only_trains && !in("model.init")) || in("features.") ||
         (in("tokenizer.") && !in("tokenizer.path")) || in("batch.") || in("train.seed") ||
         (in("train.freeze") && !in("train.freeze_statistics")) || in("optimizer.kind") ||
         in("data.lang") || in("data.weights") || in("data.crop_seconds") ||
         data::AugmentationConfig::decides(change);
}

void check_same_run(const Config& before, const Config& config, bool is_retuned,
                    const fs::path& run) {
  std::vector<std::string> changes = differences(settings_of(before), settings_of(config));
  const auto harmless = is_retuned ? changes.end()
                                   : std::stable_partition(changes.begin(), changes.end(),
                                                           [&](const std::string& change) {
                                                             return defines_the_run(config, change);
                                                           });
  if (harmless != changes.begin()) {
    refuse(
        "{0}: this run began with another config. Undo the change, or give --out a new folder, "
        "with model.init set to this one to keep its weights. If it is the recipe that has "
        "changed, as with a new release, go on with: headroom train {1} --out {0}\n  {2}",
        run.string(), (run / "config.yaml").string(), join({changes.begin(), harmless}, "\n  "));
  }
  if (!changes.empty()) log::info("changed since the checkpoint: {}", join(changes, "; "));
}

// Detects a run that began under release 0.1.0, some of whose recipes had a fifth of the current
// learning rate. If the command line sets the batch size, no key that defines the run shows that
// the recipe has changed.
bool is_retuned(const Settings& saved, const Config& before, const Config& config,
                const Recipe& recipe) {
  const bool is_of_first_release = std::ranges::count(saved, "average.kind", &Setting::key) == 0;
  return is_of_first_release && config.schedule.learning_rate > before.schedule.learning_rate &&
         !recipe.overrides("schedule.learning_rate");
}

// A resumed run needs neither its model.init nor its tokenizer.path to be there still.
void open_saved_model(Start& inputs, const Recipe& recipe, const fs::path& run) {
  Config& config = inputs.config;
  if (inputs.resumed || !config.init.empty()) {
    interop::SavedModel saved =
        inputs.resumed ? families::model_of(*inputs.resumed) : families::open_model(config.init);
    if (!config.init.empty()) config = recipe.config_for(saved);
    if (config.model.transcribes() == saved.config.transcribes())
      inputs.tokenizer = std::move(saved.tokenizer);
    if (!inputs.resumed) {
      inputs.initial_weights = std::move(saved.weights);
      inputs.initial_model = saved.config;
    }
  }
  if (!inputs.resumed && config.init.empty() && config.model.lora)
    refuse("model.lora.rank adapts a trained model. Add model.init=MODEL, or set the rank to 0.");
  if (!inputs.resumed) return config.default_fbank_for(config.train_data);
  const Settings& saved = inputs.resumed->config();
  const auto before = configured<Config>(saved);
  keep_fine_tuning(config, before);
  config.default_fbank_to(before.features.fbank);
  if (config.groups == 0) config.groups = before.groups;
  if (config.freeze_statistics == Switch::kAuto)
    config.freeze_statistics = before.freeze_statistics;
  if (io::exists(config.tokenizer.path) &&
      !data::same_pieces(*data::load_tokenizer(config.tokenizer.path), *inputs.tokenizer)) {
    refuse(
        "{}: this run began with another tokenizer. Leave tokenizer.path out, or give --out a new "
        "folder.",
        config.tokenizer.path.string());
  }
  if (config.model.vocabulary == 0) config.model.vocabulary = before.model.vocabulary;
  check_same_run(before, config, is_retuned(saved, before, config, recipe), run);
  if (config.model.lora) inputs.base_weights = families::open_base(*inputs.resumed);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return !fs::weakly_canonical(path)
              .lexically_relative(fs::weakly_canonical(folder))
              .native()
              .starts_with("..");
}

// A run that began from the hub goes on without the network, and whatever has been published since.
bool names_own_origin(const fs::path& init, const fs::path& recorded) {
  if (!hub::Name::is_one(init) || !hub::Name::is_one(recorded)) return false;
  const hub::Name given(init), own(recorded);
  return given.repository == own.repository &&
         (given.revision == "main" || given.revision == own.revision);
}

// Collective.
void settle_start(const comm::World& world, Start& start, const Recipe& recipe,
                  const fs::path& run) {
  fs::path init = recipe.config().init;
  // The checkpoint of step 0 is a copy of model.init. While that is there too, the run can start
  // afresh, and so any setting may still change.
  bool starts_afresh = false;
  world.on_leader([&] {
    starts_afresh = start.resumed && start.resumed->progress().step == 0 && !init.empty() &&
                    (hub::Name::is_one(init) || (io::exists(init) && !is_within(init, run)));
  });
  world.broadcast(starts_afresh);
  if (starts_afresh) start.resumed.reset();
  if (start.resumed && names_own_origin(init, families::recorded_init(*start.resumed)))
    init.clear();
  init = families::fetch_model(world, init);
  const fs::path origin = start.resumed ? checked_origin(world, *start.resumed, run, init) : init;
  world.together([&] { open_saved_model(start, recipe, run); });
  start.config.init = origin;
}

}  // namespace

Start take_over(const comm::World& world, const Recipe& recipe, const fs::path& run) {
  checkpoint::Fallback found = checkpoint::open_newest_sound(world, run);
  Start start{.config = recipe.config(),
              .resumed = std::move(found.sound),
              .damage = std::move(found.damage)};
  settle_start(world, start, recipe, run);
  if (start.initial_weights) start.init_fingerprint = fingerprint_of(world, *start.initial_weights);
  start.config.freeze_statistics = start.config.frozen_statistics() ? Switch::kOn : Switch::kOff;
  return start;
}

Start open_start(const Recipe& recipe, const fs::path& run) {
  Start start{recipe.config()};
  const std::vector<int64_t> steps = checkpoint::saved_steps(run);
  for (auto step = steps.rbegin(); step != steps.rend() && !start.resumed; ++step) {
    try {
      start.resumed =
          std::make_unique<checkpoint::Checkpoint>(checkpoint::checkpoint_path(run, *step));
    } catch (const checkpoint::NewerFormat&) {
      throw;
    } catch (const IoError&) {
      throw;
    } catch (const Error&) {
      if (step + 1 == steps.rend()) throw;
    }
  }
  settle_start({}, start, recipe, run);
  return start;
}

}  // namespace headroom::train
