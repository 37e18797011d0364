#include "train/setup/run_inputs.h"

#include "base/log.h"
#include "cluster/agreement.h"
#include "train/setup/fine_tuning.h"
#include "train/setup/training_data.h"
#include "train/setup/vocabulary.h"

namespace headroom::train {

void check_recipe(const Config& config) {
  if (config.train_data.empty())
    refuse("data.train is not set. Add data.train=MANIFEST or a store.");
  if (config.steps == 0 && config.epochs == 0 && config.init.empty())
    refuse("the run has no length. Set train.steps or train.epochs.");
}

RunInputs::RunInputs(const comm::World& world, const Recipe& recipe, const fs::path& run,
                     int threads)
    : Start(take_over(world, recipe, run)) {
  const fs::path prepared = run / "prepared";
  open_data(world, run, threads);
  choose_defaults(world);
  settle_vocabulary(world, *this, *training, validation ? validation->corpus.get() : nullptr,
                    prepared / "tokenizer");
  augmenter = make_augmenter(world, config, *training, noise.get(), *tokenizer, threads,
                             {prepared / "measures", resumed != nullptr});
  survey_data(world);
}

void RunInputs::survey_data(const comm::World& world) {
  plan::Survey own;
  world.together([&] {
    own = plan::Survey(plan::workload_of(*training, *tokenizer, augmenter.get(), config.weights,
                                         {world.rank(), world.size()}));
  });
  for (const plan::Survey& portion : world.collect(own)) survey_ += portion;
}

void RunInputs::open_data(const comm::World& world, const fs::path& run, int threads) {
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
  world.on_leader([&] {
    if (!resumed || resumed->progress().data_fingerprint == fingerprint) return;
    refuse(
        "{}: data.train{} is not the data that this run began with. Put that back, or start a "
        "new run with model.init set to this one.",
        run.string(), noise ? " or the noise" : "");
  });
}

void RunInputs::choose_defaults(const comm::World& world) {
  world.together([&] {
    const Listing listed(*training, config.weights);
    std::optional<Listing> validated;
    if (validation) validated.emplace(*validation->corpus);
    const std::vector<Choice> chosen =
        choose_fine_tuning(config, &listed, validated ? &*validated : nullptr);
    if (!chosen.empty()) log::info("{}", describe(chosen));
  });
  if (config.groups == 0) config.groups = config.group_count(world.size());
}

plan::Workload RunInputs::workload() const {
  plan::Workload workload =
      plan::workload_of(*training, *tokenizer, augmenter.get(), config.weights);
  if (survey_.utterances > 0) workload.survey = &survey_;
  return workload;
}

}  // namespace headroom::train
