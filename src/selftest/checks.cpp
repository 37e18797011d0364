#include "selftest/checks.h"

#include <cmath>
#include <numeric>

#include "device/cpu/cpu_device.h"
#include "graph/runtime/inspection.h"
#include "ops/nn/pointwise.h"
#include "optim/gradient_reducer.h"
#include "selftest/plain_optimizer.h"

namespace headroom::selftest {
namespace {

constexpr double kFloor = 1e-2;

// bf16 rounds each stored value by up to 4e-3, fp16 by 5e-4, and an op stores several in turn.
double limit_for(DType type) {
  return type == DType::kBf16 ? 3e-2 : type == DType::kF16 ? 4e-3 : 1e-4;
}

Finding exactly(bool right) { return {right ? 0.0 : 1.0, 0}; }

// Calls `visit(address, place in the tensor)` for each part of a tensor's master weights.
template <class Visit>
void for_master(const optim::Optimizer& optimizer, const graph::NamedTensor& tensor,
                const Visit& visit) {
  for (const optim::Span& owned : optimizer.owned()) {
    const optim::Span part = owned.overlap({tensor.offset, tensor.size});
    if (part.count == 0) continue;
    visit(optimizer.address(optim::Optimizer::Slot::kMaster, part.first),
          optim::Span{part.first - tensor.offset, part.count});
  }
}

}  // namespace

OpCheck::OpCheck(const OpCase& op, const Scale& scale) : trial_(op, scale), chooses_(op.chooses) {
  trial_.round_to_narrow();
}

Finding OpCheck::on(Device& device, DType type) {
  const DType exact = chooses_ && is_narrow(type) ? type : DType::kF64;
  if (!references_.contains(exact)) references_[exact] = trial_.run(*open_cpu(1), exact);
  const Trial::Outcome& expected = references_[exact];
  const bool allowed_tf32 = device.allow_tf32(false);  // The limits are for full precision.
  const Trial::Outcome found = trial_.run(device, type);
  device.allow_tf32(allowed_tf32);
  double error = std::max(relative_error(found.result, expected.result, kFloor),
                          relative_error(found.tallies, expected.tallies, kFloor));
  for (size_t i = 0; i < expected.gradients.size(); ++i) {
    error = std::max(error, relative_error(found.gradients[i], expected.gradients[i], kFloor));
  }
  return {error, limit_for(type)};
}

Finding check_optimizer(Device& device, DType type, optim::OptimizerConfig::Kind kind,
                        bool offloaded, std::optional<int> updates) {
  constexpr double kRate = 0.1;
  constexpr double kScale = 0.5;
  const bool scaled = kind == optim::OptimizerConfig::Kind::kScaledAdam;
  const optim::OptimizerConfig config{.kind = kind,
                                      .beta2 = scaled ? 0.95 : 0.6,
                                      .weight_decay = 0.2,
                                      .clip_norm = scaled ? 0.0 : 3.0,
                                      .tuning = {.held = {"late@1"}, .factors = {"slow=0.25"}},
                                      .average = {.kind = optim::AverageConfig::Kind::kRunning}};
  graph::ParameterSet parameters;
  PlainOptimizer plain(config);
  const auto add = [&](const char* name, int size, graph::Initializer start, double rate,
                       int held = 0) {
    parameters.add(name, {size}, start);
    const std::vector<float> values = parameters.parameters().back().initial_values(1, 0, size);
    plain.tensors.push_back({{values.begin(), values.end()}, rate, held});
  };
  add("plain", 3000, graph::Initializer::normal(0.1F), kRate);
  add("slow", 7, graph::Initializer::normal(1), kRate / 4);
  add("late", 2000, graph::Initializer::normal(0.5F), kRate, 1);
  // These three tensors reach ScaledAdam's limits.
  add("zeros", 200, {}, kRate);
  add("large", 200, graph::Initializer::normal(4), kRate);
  add("scalar", 1, graph::Initializer::constant(10), kRate);
  parameters.add_statistic("statistic", 2, 0);
  const std::vector<graph::NamedTensor>& tensors = parameters.parameters();
  using Sharded = optim::StatePlacement::Sharded;
  const optim::Partition partition(
      parameters, nullptr,
      {.sharded = offloaded ? Sharded::kOptimizer : Sharded::kNothing, .offloaded = offloaded});
  graph::ModelState state(device, partition.shape(type, 0));
  const comm::Mesh alone;
  comm::Collectives* const collectives = alone.within.get();
  optim::GradientReducer reducer(state, partition, alone);
  optim::Optimizer optimizer(state, partition, 0, config);

  for (size_t t = 0; t < tensors.size(); ++t) {
    for_master(optimizer, tensors[t], [&](Pointer master, optim::Span part) {
      device.write<double>(master, wide(type),
                           std::span(plain.tensors[t].weights).subspan(part.first, part.count));
    });
  }

  // Each statistic has a sum and a weight. The second has no tally, as in a layer that a step
  // skips.
  device.write<double>(state.tallies(0), wide(type), std::vector<double>{6, 2, 0, 0});
  double statistic = 0, mean_statistic = 0;
  std::vector<double> mean(tensors.front().size);
  const uint32_t invariant = optimizer.invariant();

  double error = 0;
  for (int update = 1; update <= updates.value_or(scaled ? 210 : 3); ++update) {
    const double spike = update % 7 == 0 ? 9 : 1 + update / 50.0;
    for (size_t t = 0; t < tensors.size(); ++t) {
      std::vector<double>& gradient = plain.tensors[t].gradient;
      const RandomKey key = RandomKey{}.derive(update).derive(t);
      for (int i = 0; i < tensors[t].size; ++i) gradient[i] = spike * key.normal(i);
      device.write<double>(state.gradients(tensors[t].offset), wide(type), gradient);
    }
    error = std::max(error, std::abs(reducer.finish(optimizer) / plain.squares() - 1));
    optimizer.update(*collectives, kRate, kScale, kScale * std::sqrt(plain.squares()));
    plain.update(kScale);
    statistic += 0.1 * (3 - statistic);
    optimizer.add_to_average();
    mean_statistic += (statistic - mean_statistic) / update;
    for (size_t i = 0; i < mean.size(); ++i)
      mean[i] += (plain.tensors.front().weights[i] - mean[i]) / update;
  }
  optimizer.swap_average(*collectives);
  double rounding =
      relative_error(device.read<double>(state.weights(0), type, std::ssize(mean)), mean, kFloor);
  error = std::max(error, relative_error(device.read<double>(state.statistics(0), wide(type), 1),
                                         std::vector<double>{mean_statistic}, kFloor));
  optimizer.swap_average(*collectives);
  const bool is_sharded = offloaded;
  if (is_sharded && optimizer.invariant() != invariant) return exactly(false);
  error = std::max(error, relative_error(device.read<double>(state.statistics(0), wide(type), 2),
                                         std::vector<double>{statistic, 0}, kFloor));
  for (size_t t = 0; t < tensors.size(); ++t) {
    const std::vector<double>& expected = plain.tensors[t].weights;
    std::vector<double> master(expected.size());
    for_master(optimizer, tensors[t], [&](Pointer address, optim::Span part) {
      std::ranges::copy(device.read<double>(address, wide(type), part.count),
                        master.begin() + part.first);
    });
    error = std::max(error, relative_error(master, expected, 1e-9));
    const auto copy = device.read<double>(state.weights(tensors[t].offset), type, tensors[t].size);
    rounding = std::max(rounding, relative_error(copy, expected, kFloor));
  }
  return {rounding <= limit_for(type) ? error : rounding, limit_for(wide(type))};
}

Finding check_clearing(Device& device) {
  graph::ParameterSet parameters;
  parameters.add("before", {9001}, {});
  const graph::Parameter spared = parameters.add("spared", {300}, {});
  parameters.add("after", {7}, {});
  graph::ModelState state(device, parameters, DType::kF32, true);
  std::vector<double> values(parameters.flat_size(), 1);
  device.write<double>(state.gradients(0), DType::kF32, values);
  state.leave_uncleared({spared});
  state.clear_gradients();
  std::ranges::fill(values, 0);
  std::fill_n(values.begin() + spared.offset, spared.size, 1);
  return exactly(device.read<double>(state.gradients(0), DType::kF32, std::ssize(values)) ==
                 values);
}

Finding check_inspection(Device& device, DType type) {
  Stage stage(3000);
  const Tensor x = stage.input(stage.width);
  ops::dropout(x, 0, 2);
  const graph::Program program(stage.graph, {});
  const graph::Layout layout(program, {{4}, {{2, 1, 3, 1}, {1, 1, 1, 1}}}, {device.kind(), type});
  const graph::ModelState state(device, stage.parameters, type, false);
  graph::Arena arena(device);
  graph::Execution execution(state, layout, arena);
  std::vector<double> values(x.shape.elements(layout.sizes()), type == DType::kF16 ? 3e4 : 1e30);
  values[2 * stage.width - 1] = NAN;
  values[5 * stage.width + 7] = -INFINITY;
  execution.set(x, values);
  std::optional<graph::NonFinite> found;
  execution.run({},
                [&](int instruction) { found = graph::find_non_finite(execution, instruction); });
  return exactly(found && found->utterances == std::vector{0, 2});
}

Finding check_checksum(Device& device, int64_t words) {
  std::vector<uint32_t> values(words);
  for (int64_t i = 0; i < words; ++i) values[i] = RandomKey{}.bits(i);
  const Memory memory = device.allocate(words * int64_t{sizeof(uint32_t)});
  device.upload(memory.data(), values.data(), memory.bytes());
  const std::array<graph::Bytes, 2> parts = {
      {{memory.data(), 4}, {memory.data().plus_bytes(4), memory.bytes() - 4}}};
  return exactly(graph::sum_of_words(device, parts) == std::reduce(values.begin(), values.end()));
}

Finding check_recovery(Device& device) {
  try {
    device.allocate(int64_t{1} << 58);
  } catch (const OutOfMemory&) {
    return check_op(op_cases().front(), Scale::awkward(), device, DType::kF32);
  }
  return exactly(false);
}

}  // namespace headroom::selftest
