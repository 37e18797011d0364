#include "train/setup/run_inputs.h"

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/retention.h"
#include "cluster/agreement.h"
#include "data/prepare/tokenizer_training.h"
#include "data/text/characters.h"
#include "interop/new_head.h"
#include "interop/new_vocabulary.h"
#include "io/names.h"
#include "run/datasets.h"
#include "train/setup/fine_tuning.h"
#include "train/setup/origin.h"
#include "train/setup/training_data.h"

namespace headroom::train {
namespace {

using Change = data::TokenizerConfig::Change;

// With any of these changed, going on would not be the same training.
bool defines_the_run(std::string_view change) {
  const auto in = [&](std::string_view prefix) { return change.starts_with(prefix); };
  return (in("model.") && !in("model.dropout.") && !in("model.masking.") && !in("model.init")) ||
         in("features.") || (in("tokenizer.") && !in("tokenizer.path")) || in("batch.") ||
         in("train.seed") || in("train.freeze:") || in("train.freeze_until") ||
         in("train.freeze_feature_extractor") || in("optimizer.kind") || in("data.weights") ||
         in("data.crop_seconds") || data::AugmentationConfig::decides(change);
}

void check_same_run(const Config& before, const Config& config, bool is_retuned,
                    const fs::path& run) {
  std::vector<std::string> changes = differences(settings_of(before), settings_of(config));
  const auto harmless =
      is_retuned ? changes.end()
                 : std::stable_partition(changes.begin(), changes.end(), defines_the_run);
  if (harmless != changes.begin()) {
    refuse(
        "{0}: this run began with another config. Undo the change, or give --out a new folder, "
        "with model.init set to this one to keep its weights. If it is the recipe that has "
        "changed, as with a new release, go on with: headroom train {1} --out {0}\n  {2}",
        run.string(), (run / "config.yaml").string(), join({changes.begin(), harmless}, "\n  "));
  }
  if (!changes.empty()) log::info("changed since the checkpoint: {}", join(changes, "; "));
}

// Some recipes of release 0.1.0 had a fifth of today's learning rate. Where the command sets the
// batch, nothing that defines the run tells that the recipe has changed under it.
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
        inputs.resumed ? interop::open_model(inputs.resumed->origin(), checkpoint::Weights::kLatest)
                       : interop::open_model(config.init);
    if (!config.init.empty()) config = recipe.config_for(saved);
    if (config.model.transcribes() == saved.config.transcribes())
      inputs.tokenizer = std::move(saved.tokenizer);
    if (!inputs.resumed) inputs.initial_weights = std::move(saved.weights);
  }
  if (!inputs.resumed) return config.default_fbank_for(config.train_data);
  const Settings saved = inputs.resumed->config();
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
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return !fs::weakly_canonical(path)
              .lexically_relative(fs::weakly_canonical(folder))
              .native()
              .starts_with("..");
}

// Collective.
void settle_start(const comm::World& world, Start& start, const Recipe& recipe,
                  const fs::path& run) {
  const fs::path& init = recipe.config().init;
  // The checkpoint of step 0 is a copy of model.init. While that is there too, the run can start
  // afresh, and so any setting may still change.
  bool starts_afresh = false;
  world.on_leader([&] {
    starts_afresh = start.resumed && start.resumed->progress().step == 0 && !init.empty() &&
                    io::exists(init) && !is_within(init, run);
  });
  world.broadcast(starts_afresh);
  if (starts_afresh) start.resumed.reset();
  const fs::path origin = start.resumed ? checked_origin(world, *start.resumed, run, init) : init;
  world.together([&] { open_saved_model(start, recipe, run); });
  start.config.init = origin;
}

}  // namespace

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

void check_recipe(const Config& config) {
  if (config.train_data.empty())
    refuse("data.train is not set. Add data.train=MANIFEST or a store.");
  if (config.steps == 0 && config.epochs == 0 && config.init.empty())
    refuse("the run has no length. Set train.steps or train.epochs.");
}

RunInputs::RunInputs(const comm::World& world, const Recipe& recipe, const fs::path& run,
                     int threads)
    : Start{recipe.config()} {
  checkpoint::Fallback found = checkpoint::open_newest_sound(world, run);
  resumed = std::move(found.sound);
  damage = std::move(found.damage);
  settle_start(world, *this, recipe, run);
  if (initial_weights) init_fingerprint = fingerprint_of(world, *initial_weights);
  config.freeze_statistics = config.frozen_statistics() ? Switch::kOn : Switch::kOff;

  data::PrepareOptions options{.front_end = config.features,
                               .on_bad = config.on_bad,
                               .threads = threads,
                               .source_options = config.speech_source_options()};
  world.together([&] {
    const int64_t limit = config.memory.host_limit(world.rank(), world.size());
    if (limit > 0) options.shard_bytes = std::clamp(limit / 16, 4 * kMiB, options.shard_bytes);
  });
  options.out = run / "prepared";
  TrainingData opened = open_training_data(world, config, options, !resumed);
  training = std::move(opened.speech);
  noise = std::move(opened.noise);
  fingerprint = opened.fingerprint;
  if (!config.valid_data.empty()) validation.emplace(world, config, options);
  cluster::require_same_contents(world, training->fingerprint(), "data in data.train");
  if (noise) cluster::require_same_contents(world, noise->fingerprint(), "noise in augment.noise");

  world.together([&] {
    const Listing listed(*training, config.weights);
    std::optional<Listing> validated;
    if (validation) validated.emplace(*validation->corpus);
    const std::vector<Choice> chosen =
        choose_fine_tuning(config, &listed, validated ? &*validated : nullptr);
    if (!chosen.empty()) log::info("{}", describe(chosen));
  });
  if (config.groups == 0) config.groups = config.group_count(world.size());

  const fs::path learned = run / "prepared" / "tokenizer";
  const bool gets_head = initial_weights && !tokenizer;
  const bool changes_vocabulary = initial_weights && tokenizer && config.model.transcribes() &&
                                  config.tokenizer.change != Change::kKeep;
  const bool learns_tokenizer = !tokenizer || changes_vocabulary;
  std::unique_ptr<data::Tokenizer> inherited;
  if (changes_vocabulary) inherited = std::move(tokenizer);
  world.on_leader([&] {
    if (resumed && resumed->progress().data_fingerprint != fingerprint) {
      refuse(
          "{}: data.train{} is not the data that this run began with. Put that back, or start a "
          "new run with model.init set to this one.",
          run.string(), noise ? " or the noise" : "");
    }
    if (resumed) return;
    if (!config.model.transcribes()) return data::character_tokenizer({})->save(learned);
    data::require_transcripts(*training);
    if (learns_tokenizer) {
      tokenizer = inherited && config.tokenizer.change == Change::kExtend
                      ? data::extend_tokenizer(*inherited, *training)
                      : data::train_tokenizer(config.tokenizer, *training);
      io::remove(learned);
      tokenizer->save(learned);
    }
    data::report_unknown_characters(*tokenizer, *training);
    if (validation)
      data::report_unknown_characters(*tokenizer, *validation->corpus, data::Use::kScoring);
  });
  world.together([&] {
    if (learns_tokenizer) tokenizer = data::load_tokenizer(learned);
    if (changes_vocabulary) {
      initial_weights =
          interop::with_vocabulary(std::move(initial_weights), config.model,
                                   config.features.mel_bins, *inherited, *tokenizer, config.seed);
    } else if (config.model.vocabulary != 0 && config.model.vocabulary != tokenizer->size()) {
      refuse("model.vocabulary is {}, but the tokenizer has {} pieces. Leave model.vocabulary out.",
             config.model.vocabulary, tokenizer->size());
    }
    config.model.vocabulary = tokenizer->size();
    if (gets_head)
      initial_weights =
          interop::with_new_head(std::move(initial_weights), config.model, config.seed);
  });
  augmenter = make_augmenter(world, config, *training, noise.get(), *tokenizer, threads,
                             {run / "prepared" / "measures", resumed != nullptr});
}

plan::Workload RunInputs::workload() const {
  return plan::workload_of(*training, *tokenizer, augmenter.get(), config.weights);
}

}  // namespace headroom::train
