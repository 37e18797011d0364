#include "selftest/trial.h"

#include <cmath>
#include <limits>

#include "base/units.h"
#include "graph/runtime/execution.h"
#include "kernels/fp16.h"
#include "ops/fusions.h"

namespace headroom::selftest {
namespace {

constexpr int64_t kGuardBytes = 256;

std::vector<double> random_values(RandomKey key, int64_t count, double bound) {
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = bound * (2 * key.uniform(i) - 1);
  return values;
}

}  // namespace

Scale Scale::awkward() { return {6, {7, 1, 37, 4}, {3, 0, 5, 2}, {3, 1}, 2048}; }

Scale Scale::large() { return {264, {70, 64, 9, 150, 68}, {12, 40, 0, 33, 5}, {2, 3}, 2 * kMiB}; }

Trial::Trial(const OpCase& op, Scale scale, const std::vector<std::string>& skipped_passes)
    : scale_(std::move(scale)),
      key_(root_key(1 + scale_.seed, RandomPurpose::kSynthetic)),
      stage_(scale_.width) {
  result_ = stage_.graph.output(op.build(stage_));
  if (op.has_gradient) weights_ = stage_.graph.differentiate(result_);
  graph::run_passes(stage_.graph, ops::fusions(), skipped_passes);
  const graph::Sizes sizes(stage_.graph, shape(), {});
  for (const Tensor& input : stage_.inputs) {
    arguments.push_back(
        random_values(key_.derive(arguments.size()), input.shape.elements(sizes), 1));
  }
  for (const graph::NamedTensor& parameter : stage_.parameters.parameters()) {
    const auto fan_in =
        static_cast<double>(parameter.size) / static_cast<double>(parameter.shape.front());
    arguments.push_back(
        random_values(key_.derive(arguments.size()), parameter.size, 1.5 / std::sqrt(fan_in)));
  }
  weights = random_values(key_.derive(arguments.size()), result_.shape.elements(sizes), 1);
}

graph::BatchShape Trial::shape() const {
  graph::BatchShape batch{scale_.group_sizes, {scale_.frames, scale_.labels}};
  for (int& steps : batch.lengths[1]) ++steps;
  return batch;
}

void Trial::round_to_narrow() {
  const auto round = [](std::vector<double>& values) {
    for (double& value : values)
      value = kernels::Fp16(float{kernels::Bf16(static_cast<float>(value))});
  };
  round(weights);
  for (std::vector<double>& values : arguments) round(values);
}

Trial::Outcome Trial::run(Device& device, DType type, bool backward) const {
  backward = backward && weights_;
  const graph::ParameterSet& set = stage_.parameters;
  graph::ModelState state(device, set, type, true);
  const graph::Program program(stage_.graph, {backward});
  const graph::Layout layout(program, shape(), {device.kind(), type, scale_.tile_bytes},
                             kGuardBytes);
  graph::Arena arena(device);
  graph::Execution execution(state, layout, arena);

  auto argument = arguments.begin();
  for (const Tensor& input : stage_.inputs) execution.set(input, *argument++);
  for (const auto& tensor : set.parameters())
    device.write<double>(state.weights(tensor.offset), type, *argument++);
  for (const auto& tensor : set.statistics()) {
    device.write<float>(state.statistics(tensor.offset), wide(type),
                        tensor.initial_values(0, 0, tensor.size));
  }
  if (weights_) execution.set(weights_, weights);
  auto history = execution.input<int32_t>(stage_.history).begin();
  for (size_t i = 0; i < scale_.labels.size(); ++i) {
    const RandomKey key = execution.utterance_keys()[i] = key_.derive(100 + i);
    *history++ = Stage::kBlank;
    for (int n = 0; n < scale_.labels[i]; ++n)
      *history++ = static_cast<int32_t>(key.below(Stage::kBlank, n));
  }
  const graph::Carried carried(device, stage_.graph, layout.sizes().utterances(), type);
  execution.set_carried(carried);
  execution.run(key_);
  if (carried.bytes() > 0) {  // Only a second chunk shows what the op has kept.
    execution.set_step(2);
    execution.run(key_);
  }

  Outcome outcome{execution.value(result_)};
  if (!backward) return outcome;
  for (const Tensor& input : stage_.inputs) {
    const bool has_gradient = stage_.graph.tensors()[input.id].has_gradient;
    outcome.gradients.push_back(has_gradient ? execution.gradient(input) : std::vector<double>());
  }
  for (const auto& tensor : set.parameters()) {
    outcome.gradients.push_back(
        device.read<double>(state.gradients(tensor.offset), wide(type), tensor.size));
  }
  outcome.tallies = device.read<double>(state.tallies(0), wide(type), 2 * set.statistics_size());
  return outcome;
}

double relative_error(std::span<const double> found, std::span<const double> expected,
                      double floor) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (found.size() != expected.size()) return kInfinity;
  double error = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    if (std::isfinite(expected[i])) floor = std::max(floor, std::abs(expected[i]));
    if (found[i] == expected[i]) continue;
    const double difference = std::abs(found[i] - expected[i]);
    error = std::isnan(difference) ? kInfinity : std::max(error, difference);
  }
  return error / floor;
}

}  // namespace headroom::selftest
