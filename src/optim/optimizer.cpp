#include "optim/optimizer.h"

#include "graph/runtime/inspection.h"
#include "kernels/optim/optimizer.h"

namespace headroom::optim {
namespace {

constexpr float kStatisticsMomentum = 0.1F;

using Kind = OptimizerConfig::Kind;

int64_t bytes_in_slots(const OptimizerConfig& config, DType type, int64_t elements) {
  return (Optimizer::slot_count(config) - (is_narrow(type) ? 0 : 1)) * size_of(wide(type)) *
         elements;
}

int64_t bytes_of_average_statistics(const graph::ParameterSet& parameters,
                                    const OptimizerConfig& config, DType type) {
  return config.average.is_on() ? parameters.statistics_size() * size_of(wide(type)) : 0;
}

// No kernel launch covers more than one slice, so all launches can share one slice's worth of
// checksum words.
int64_t bytes_of_changes(const Buckets& buckets, StatePlacement placement) {
  if (!placement.shards()) return 0;
  const int64_t slice =
      buckets.group() == 1 ? buckets.share() : buckets.largest() / buckets.group();
  return slice / kernels::kElementsForChange * int64_t{sizeof(uint32_t)};
}

Memory allocate_zeros(Device& device, int64_t bytes) {
  if (bytes == 0) return {};
  Memory memory = device.allocate(bytes);
  device.zero(memory.data(), bytes);
  return memory;
}

}  // namespace

void OptimizerConfig::declare(Schema& schema) {
  schema.add_choice(
      "optimizer.kind", kind, {"adamw", "novograd", "scaled_adam"},
      "NovoGrad has one second moment a tensor; ScaledAdam's steps follow each tensor's size");
  schema.add("optimizer.beta1", beta1, {0, 0.999999}, "Decay of the mean gradient");
  schema.add("optimizer.beta2", beta2, {0, 0.999999}, "Decay of the mean squared gradient");
  schema.add("optimizer.epsilon", epsilon, {1e-30, 1}, "Added to the root of the latter");
  schema.add("optimizer.weight_decay", weight_decay, {0, 10},
             "Decoupled, on every parameter; scaled_adam has none");
  schema.add("optimizer.clip_norm", clip_norm, {}, "Limit on the gradient's norm; 0 is none");
  schema.add("optimizer.clipping_scale", clipping_scale, {},
             "For scaled_adam: limit on its own norm, in recent medians; 0 is none");
  tuning.declare(schema);
  loss_scale.declare(schema);
  average.declare(schema);
}

int Optimizer::slot_count(const OptimizerConfig& config) {
  return (config.kind == Kind::kNovoGrad ? 2 : 3) + (config.average.is_on() ? 1 : 0);
}

int64_t Optimizer::whole_state_size(const graph::ParameterSet& parameters,
                                    const OptimizerConfig& config) {
  const int tensors = TensorTable::count_of(parameters);
  if (config.kind == Kind::kScaledAdam) return TensorScales::state_size(tensors);
  return config.kind == Kind::kNovoGrad ? tensors : 0;
}

Optimizer::Bytes Optimizer::bytes(const Partition& partition, const OptimizerConfig& config,
                                  DType type) {
  const graph::ParameterSet& parameters = partition.parameters;
  const int64_t slots = bytes_in_slots(config, type, partition.trained.share());
  const int tensors = TensorTable::count_of(parameters);
  const int64_t whole = config.kind == Kind::kNovoGrad ? TensorNorms::bytes(tensors, type)
                        : config.kind == Kind::kScaledAdam
                            ? TensorScales::device_bytes(tensors, type)
                            : 0;
  const int64_t small = whole + bytes_of_average_statistics(parameters, config, type) +
                        bytes_of_changes(partition.trained, partition.placement);
  return partition.placement.offloaded ? Bytes{small, slots} : Bytes{small + slots, 0};
}

Optimizer::Optimizer(graph::ModelState& state, const Partition& partition, int seat,
                     const OptimizerConfig& config)
    : loss_scale(config.loss_scale, state.type()),
      state_(state),
      buckets_(partition.trained),
      placement_(partition.placement),
      config_(config),
      owned_(buckets_.slices(seat)),
      stretches_(config.tuning.stretches(partition.parameters, buckets_.all().back().end())) {
  const graph::ParameterSet& parameters = partition.parameters;
  Device& device = state.device();
  const int64_t size = bytes_in_slots(config, state.type(), buckets_.share());
  memory_ = placement_.offloaded ? device.allocate_host(size) : device.allocate(size);
  device.zero(memory_.data(), size);
  if (placement_.offloaded) device.synchronize();  // The host may write to it next.
  average_statistics_ =
      allocate_zeros(device, bytes_of_average_statistics(parameters, config, state.type()));
  changes_ = allocate_zeros(device, bytes_of_changes(buckets_, placement_));
  if (config.kind == Kind::kNovoGrad) norms_.emplace(state, parameters);
  if (config.kind == Kind::kScaledAdam) scales_.emplace(device, state.type(), parameters);
}

int64_t Optimizer::device_bytes() const {
  return (placement_.offloaded ? 0 : memory_.bytes()) + (norms_ ? norms_->bytes() : 0) +
         (scales_ ? scales_->device_bytes() : 0) + average_statistics_.bytes() + changes_.bytes();
}

bool Optimizer::has(Slot slot) const {
  if (slot == Slot::kAverage) return config_.average.is_on();
  return slot != Slot::kVariance || !norms_;
}

std::vector<WholeState> Optimizer::whole_state() const {
  if (norms_) return norms_->state();
  return scales_ ? scales_->state() : std::vector<WholeState>();
}

std::vector<Span> Optimizer::held() const {
  std::vector<Span> spans;
  for (const Tuning::Stretch& stretch : stretches_) {
    if (updates >= stretch.held_updates) continue;
    for (const Span& own : owned_) {
      if (const Span span = own.overlap(stretch.span); span.count > 0) spans.push_back(span);
    }
  }
  return spans;
}

Pointer Optimizer::address(Slot slot, int64_t offset) const {
  const DType type = wide(state_.type());
  if (slot == Slot::kMaster && type == state_.type()) return state_.weights(offset);

  // The slots are stored in the order momentum, variance, average, master, leaving out any that the
  // config does not need. The master is last because fp32 has no separate copy of it.
  const int master = slot_count(config_) - 1;
  const int place = slot == Slot::kMomentum   ? 0
                    : slot == Slot::kVariance ? 1
                    : slot == Slot::kAverage  ? master - 1
                                              : master;
  return memory_.data().plus(place * buckets_.share() + graph::place_of(owned_, offset), type);
}

Pointer Optimizer::average_statistics(int64_t offset) const {
  return average_statistics_.data().plus(offset, wide(state_.type()));
}

void Optimizer::gather_weights(comm::Collectives& collectives, int bucket) const {
  if (placement_.group == 1 || placement_.shards_weights()) return;
  const Span span = buckets_.all()[bucket];
  collectives.all_gather(state_.weights(owned_[bucket].first), state_.weights(span.first),
                         span.count, state_.type());
}

void Optimizer::share_weights(comm::Collectives& collectives) const {
  for (int index = 0; index < std::ssize(owned_); ++index) gather_weights(collectives, index);
  collectives.wait();
}

void Optimizer::measure(comm::Collectives& collectives) {
  if (!scales_) return;
  for (const Span& span : owned_)
    scales_->measure(span, state_.gradients(span.first), address(Slot::kMaster, span.first));
  scales_->gather_products(placement_.group > 1 ? &collectives : nullptr);
}

void Optimizer::update(comm::Collectives& collectives, double learning_rate, double scale,
                       double norm) {
  if (config_.clip_norm > 0) scale *= std::min(1.0, config_.clip_norm / (norm + 1e-6));
  ++updates;
  Device& device = state_.device();
  comm::Collectives* others = placement_.group > 1 ? &collectives : nullptr;
  if (norms_) norms_->update(owned_, others, scale, config_.beta2);
  if (scales_) {
    scale = scales_->update(
        {updates, scale, learning_rate, config_.beta2, config_.epsilon, config_.clipping_scale},
        stretches_);
  }
  for (int index = 0; index < std::ssize(owned_); ++index) {
    for (const Tuning::Stretch& stretch : stretches_) {
      const Span span = stretch.span.overlap(owned_[index]);
      if (span.count > 0 && updates > stretch.held_updates)
        update(span, stretch, learning_rate, scale);
    }
    gather_weights(collectives, index);
  }
  device.run(wide(state_.type()),
             kernels::UpdateRunningStatistics{state_.statistics(0), state_.tallies(0),
                                              state_.shape().statistics_size, kStatisticsMomentum});
  collectives.wait();
}

void Optimizer::update(Span span, const Tuning::Stretch& stretch, double learning_rate,
                       double scale) const {
  const auto run = [&](auto kernel) {
    kernel.gradient = state_.gradients(span.first);
    kernel.master = address(Slot::kMaster, span.first);
    kernel.momentum = address(Slot::kMomentum, span.first);
    kernel.weights = state_.weights(span.first);
    kernel.count = span.count;
    kernel.gradient_scale = scale;
    kernel.learning_rate = learning_rate * stretch.rate_factor;
    kernel.beta1 = config_.beta1;
    kernel.epsilon = config_.epsilon;
    kernel.changes = changes();
    state_.device().run(state_.type(), kernel);
  };
  if (norms_) {
    return run(kernels::NovoGrad{.tensors = norms_->tensors(),
                                 .means = norms_->means(),
                                 .first = span.first,
                                 .weight_decay = config_.weight_decay});
  }
  const Pointer variance = address(Slot::kVariance, span.first);
  const int64_t own_updates = updates - stretch.held_updates;
  if (scales_) {
    return run(kernels::ScaledAdam{.tensors = scales_->tensors(),
                                   .steps = scales_->steps(),
                                   .variance = variance,
                                   .first = span.first,
                                   .beta2 = config_.beta2,
                                   .update = own_updates});
  }
  run(kernels::AdamW{.variance = variance,
                     .beta2 = config_.beta2,
                     .weight_decay = config_.weight_decay,
                     .update = own_updates});
}

void Optimizer::add_to_average() {
  Device& device = state_.device();
  const DType type = wide(state_.type());
  const double share = config_.average.share(++averaged);
  for (const Span& span : owned_) {
    device.run(type, kernels::MoveAverage{address(Slot::kAverage, span.first),
                                          address(Slot::kMaster, span.first), span.count, share,
                                          changes()});
  }
  device.run(type, kernels::MoveAverage{average_statistics(0), state_.statistics(0),
                                        state_.shape().statistics_size, share});
}

void Optimizer::swap_average(comm::Collectives& collectives) {
  Device& device = state_.device();
  for (const Span& span : owned_) {
    device.run(state_.type(), kernels::SwapAverage{address(Slot::kAverage, span.first),
                                                   address(Slot::kMaster, span.first),
                                                   state_.weights(span.first), span.count});
  }
  device.run(wide(state_.type()),
             kernels::SwapAverage{average_statistics(0), state_.statistics(0), state_.statistics(0),
                                  state_.shape().statistics_size});
  share_weights(collectives);
}

uint32_t Optimizer::invariant() const {
  std::vector<graph::Bytes> state = {{memory_.data(), memory_.bytes()}};
  if (!is_narrow(state_.type())) {
    for (const Span& span : owned_)
      state.push_back({state_.weights(span.first), span.count * size_of(state_.type())});
  }
  if (const int64_t frozen = state_.shape().frozen_size; placement_.shards_weights() && frozen > 0)
    state.push_back({state_.own_weights(-frozen), frozen * size_of(state_.type())});
  const std::array<graph::Bytes, 1> added = {{{changes_.data(), changes_.bytes()}}};
  return graph::sum_of_words(state_.device(), state) - graph::sum_of_words(state_.device(), added);
}

}  // namespace headroom::optim
