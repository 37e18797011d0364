#include "cli/forecast.h"

#include "base/text.h"
#include "base/units.h"
#include "device/gpu.h"

namespace headroom::cli {
namespace {

graph::Platform platform_of(const comm::PlacementConfig& config, const Card* card) {
  if (card != nullptr) return {DeviceKind::kCuda, config.type_on(*card)};
  const DeviceKind device = config.expected_device();
  return {device, config.type_given(device == DeviceKind::kCuda ? DType::kBf16 : DType::kF32)};
}

std::vector<plan::RankLimits> limits_of(const plan::MemoryConfig& memory, DeviceKind device,
                                        int ranks, int64_t cpu_limit, const Card* card) {
  int64_t usual = memory.device.empty() ? cpu_limit : 0;
  if (device == DeviceKind::kCuda && memory.device.empty()) {
    if (card == nullptr && visible_gpus().count == 0)
      refuse(
          "there is no GPU here to measure. Name one, as in --card h100, or give its memory, as in "
          "memory.device=22GiB.");
    usual = card != nullptr ? card->memory : gpu_memory(0);
  }
  std::vector<plan::RankLimits> limits(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    limits[rank] = {std::max(usual, memory.device_limit(rank, ranks)),
                    memory.host_limit(rank, ranks)};
    if (card != nullptr) limits[rank].device = std::min(limits[rank].device, card->memory);
  }
  return limits;
}

std::string describe_duration(double step_seconds, int64_t steps, const Card& card) {
  const std::string run = steps > 0 ? ", and the run about " +
                                          format_duration(step_seconds * static_cast<double>(steps))
                                    : "";
  return fmt::format(
      "An estimate, not a measurement: on the {} a step takes about {:.3f} s{}. That leaves out "
      "communication, validation and saving.",
      card.name, step_seconds, run);
}

}  // namespace

Forecast::Forecast(train::Config config, int ranks, int64_t cpu_limit, const Card* card,
                   bool is_resumed)
    : platform(platform_of(config.placement, card)),
      limits(limits_of(config.memory, platform.device, ranks, cpu_limit, card)),
      preview(config) {
  chosen = train::choose_fine_tuning(config, preview.training(), preview.validation());
  config.model.vocabulary = preview.vocabulary();
  training_graph =
      std::make_unique<train::TrainingGraph>(config, platform, preview.workload().is_waveforms);
  plan = training_graph->plan(config, preview.workload(), limits,
                              card != nullptr ? *card : default_card());
  parameters = training_graph->model->parameters.count();
  std::optional<train::DataFindings> data;
  if (!is_resumed && preview.training() != nullptr && plan.refusal.empty())
    data.emplace(comm::World(), config, *preview.training(), preview.validation(),
                 preview.tokenizer());
  train::Preflight found({config, *training_graph, plan, preview.workload(), preview.training(),
                          preview.validation(), preview.tokenizer(), data ? &*data : nullptr});
  if (data) too_long = data->too_long;
  steps = found.steps;
  length = std::move(found.length);
  note = std::move(found.note);
  plan.warnings.insert(plan.warnings.end(), found.warnings.begin(), found.warnings.end());
  if (plan.refusal.empty()) plan.refusal = std::move(found.refusal);
  if (card == nullptr || !plan.refusal.empty()) return;
  step_seconds = std::ranges::max(plan.ranks, {}, &plan::RankPlan::step_seconds).step_seconds;
  if (step_seconds > 0) duration = describe_duration(step_seconds, steps, *card);
}

std::string card_help() {
  std::vector<std::string> names;
  for (const Card& card : known_cards()) names.emplace_back(card.name);
  return "The model of GPU, which gives its memory and speeds: " + join(names, ", ");
}

std::map<int64_t, plan::Profile> Forecast::profiles() const {
  std::map<int64_t, plan::Profile> by_limit;
  for (const plan::RankPlan& rank : plan.ranks) {
    const auto batch = plan.largest_batches.find(rank.limits.device);
    if (batch == plan.largest_batches.end() || by_limit.contains(batch->first)) continue;
    if (const auto layout = training_graph->planner.fit(batch->second, rank.arena.limit))
      by_limit.emplace(batch->first, *layout);
  }
  return by_limit;
}

std::string Forecast::headline() const {
  return fmt::format("{} parameters, in {} on {} x {}", parameters, name_of(platform.type),
                     limits.size(), platform.device == DeviceKind::kCuda ? "GPU" : "CPU");
}

std::string Forecast::text() const {
  std::string lines = headline() + "\n" + plan::describe(plan);
  for (const std::string& part :
       {chosen.empty() ? "" : train::describe(chosen), length, duration, note})
    lines += part.empty() ? "" : "\n" + part;
  for (const std::string& warning : plan.warnings) lines += "\n" + warning;
  return lines;
}

}  // namespace headroom::cli
