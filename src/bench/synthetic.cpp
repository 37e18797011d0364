#include "bench/synthetic.h"

#include "plan/assignment.h"

namespace headroom::bench {

data::Batch synthetic_batch(const train::Config& config, const train::Learner& learner,
                            int64_t step) {
  const RandomKey key = root_key(config.seed, RandomPurpose::kSynthetic).derive(step);
  const double mean = config.memory.assumed_seconds;
  std::vector<data::Draw> draws(std::max<int64_t>(1, std::llround(config.batch_seconds / mean)));
  for (int i = 0; i < std::ssize(draws); ++i) {
    const double seconds = mean * (14 + 2 * key.uniform(i)) / 15;
    const int64_t frames =
        config.features.frames(std::llround(seconds * config.features.sample_rate));
    draws[i] = {i, i, std::max(1, static_cast<int>(frames)), seconds};
  }
  data::Batch batch{step};
  for (const data::Group& group : plan::share_of(draws, config.group_count(learner.world.size()),
                                                 learner.plan, learner.world.rank())) {
    batch.group_sizes.push_back(static_cast<int>(group.size()));
    for (const data::Draw& draw : group) {
      data::Utterance& utterance = batch.utterances.emplace_back(data::Utterance{
          .id = fmt::format("synthetic-{}", draw.index),
          .tokens = std::vector<int32_t>(std::lround(draw.seconds * plan::kAssumedTokensPerSecond)),
          .frames = draw.frames,
          .seconds = draw.seconds,
          .key = key.derive(draw.index)});
      uint32_t counter = 0;
      for (int32_t& token : utterance.tokens)
        token = utterance.key.below(config.model.vocabulary, counter++);
      const bool samples = learner.training_graph.network->input().takes_samples();
      std::vector<float>& values = samples ? utterance.samples : utterance.features;
      values.resize(samples ? config.features.samples_for(draw.frames)
                            : int64_t{draw.frames} * config.features.mel_bins);
      for (float& value : values) value = 3.5F * (utterance.key.uniform(counter++) - 0.5F);
    }
  }
  return batch;
}

plan::Workload synthetic_workload(const train::Config& config) {
  plan::Workload workload = plan::assumed_workload(config.features, config.memory.assumed_seconds);
  workload.is_waveforms = !config.stored_front_end();
  return workload;
}

}  // namespace headroom::bench
