#include "train/step/batch_feed.h"

#include <algorithm>
#include <deque>
#include <system_error>

#include "base/log.h"
#include "plan/assignment.h"

namespace headroom::train {

BatchFeed::BatchFeed(const RunInputs& inputs, const Learner& learner, int cores, int64_t first_step)
    : inputs_(inputs),
      plan_(learner.plan),
      rank_(learner.world.rank()),
      frame_size_(learner.training_graph.network->input().frame_size()),
      sampler_(*inputs.training, inputs.config.batch_seconds, inputs.config.seed,
               inputs.config.weights),
      options_{.first_step = first_step,
               .last_step = inputs.config.steps > 0
                                ? inputs.config.steps
                                : sampler_.steps_for_epochs(inputs.config.epochs),
               .seed = static_cast<uint64_t>(inputs.config.seed),
               .training = true,
               .samples = learner.training_graph.network->input().takes_samples(),
               .augmenter = inputs.augmenter.get(),
               .threads = std::clamp(cores - 1, 1, plan_.loader_threads),
               .prefetch = plan_.prefetch} {
  const Config& config = inputs.config;
  const std::vector<double> passes = sampler_.passes_in_epoch();
  for (size_t i = 0; i < config.weights.size(); ++i) {
    log::info("at weight {}, an epoch passes {:.3g} times over {}", config.weights[i], passes[i],
              config.train_data[i].string());
  }
}

std::vector<data::Group> BatchFeed::share_of(int64_t step) {
  const int groups = inputs_.config.group_count(static_cast<int>(plan_.ranks.size()));
  std::vector<data::Draw> draws = sampler_.step(step);
  if (inputs_.augmenter) inputs_.augmenter->foretell(draws);
  return plan::share_of(std::move(draws), groups, plan_, rank_);
}

BatchFeed::Delivery BatchFeed::next(const run::IncidentSink& report) {
  double lost_seconds = 0;
  for (const bool last_try : {false, true}) {
    try {
      if (!loader_) {
        loader_ = std::make_unique<data::Loader>(
            *inputs_.training, *inputs_.tokenizer, [this](int64_t step) { return share_of(step); },
            options_);
      }
      const data::Batch& batch = loader_->next();
      ++options_.first_step;
      return {batch};
    } catch (const Error&) {
      return {empty_, 0, std::current_exception()};
    } catch (const std::bad_alloc&) {
      loader_.reset();
    } catch (const std::system_error&) {  // A thread got no stack.
      loader_.reset();
    }
    options_.prefetch = options_.threads = 1;
    std::deque<data::Utterance> unread;
    run::Incident incident{"oom", last_try ? "skipped" : "retried",
                           "the host ran out of memory for a batch"};
    for (const data::Group& group : share_of(options_.first_step)) {
      for (const data::Draw& draw : group) {
        incident.batch.utterances.push_back(
            &unread.emplace_back(data::Utterance{.id = inputs_.training->id(draw.index)}));
        incident.bytes += int64_t{draw.frames} * frame_size_ * sizeof(float);
        if (last_try) lost_seconds += draw.seconds;
      }
    }
    report(incident);
  }
  ++options_.first_step;
  return {empty_, lost_seconds};
}

}  // namespace headroom::train
