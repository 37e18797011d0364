#include "bench/count.h"

#include "base/log.h"
#include "bench/synthetic.h"
#include "run/incident_log.h"

namespace headroom::bench {

train::Config for_counting(train::Config config, const Card& card) {
  config.model.vocabulary = config.assumed_vocabulary();
  config.placement.kernel_tuning = false;
  // Most of a run comes after its tensors have thawed.
  config.optimizer.tuning.held.clear();
  config.memory.device = {config.memory.device.empty()
                              ? card.memory
                              : std::min(config.memory.device_limit(0, 1), card.memory)};
  // The card's host is not this one.
  if (config.memory.host.empty()) config.memory.host = {1024 * kGiB};
  return config;
}

CountedStep run_counted_step(const train::Config& config, const comm::Placement& placement,
                             const std::function<void()>& before_second) {
  train::Learner learner({}, config, placement, synthetic_workload(config));
  const auto run = [&](int64_t step) {
    train::Drills no_drills;
    return run_step(
        learner, {.step = step, .seed = static_cast<uint64_t>(config.seed), .learning_rate = 1e-5},
        synthetic_batch(config, learner, step), no_drills,
        [](const run::Incident& incident) { log::warn("{}", describe(incident)); });
  };
  run(1);
  placement.device->synchronize();
  before_second();
  train::StepResult result = run(2);
  placement.device->synchronize();
  return {std::move(result),
          optim::Optimizer::bytes(learner.partition, config.optimizer, placement.type).host};
}

StepCount count_step(const train::Config& config, const Card& card) {
  auto made = std::make_unique<CountingDevice>(card);
  CountingDevice& device = *made;
  config.placement.apply_to(device);
  const comm::Placement placement{.device = std::move(made),
                                  .type = config.placement.type_on(card),
                                  .threads = 1,
                                  .sharers = 1};
  const auto [result, offloaded_bytes] =
      run_counted_step(for_counting(config, card), placement, [&] { device.reset(); });
  StepCount count{placement.type, result.audio_seconds, result.micro_batches,
                  device.total(), device.counts(),      device.tally()};
  if (offloaded_bytes > 0)
    count.total += count.by_name["the link to the offloaded state"] = {
        .seconds = card.seconds_of_host_copy(offloaded_bytes)};
  return count;
}

}  // namespace headroom::bench
