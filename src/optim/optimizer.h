#pragma once

#include <optional>

#include "optim/average.h"
#include "optim/loss_scale.h"
#include "optim/tensor_norms.h"
#include "optim/tensor_scales.h"
#include "optim/tuning.h"

namespace headroom::optim {

// Keys `optimizer.*`.
struct OptimizerConfig {
  enum class Kind { kAdamW, kNovoGrad, kScaledAdam };

  Kind kind = Kind::kAdamW;
  double beta1 = 0.9, beta2 = 0.98;
  double epsilon = 1e-8;
  double weight_decay = 1e-3;
  double clip_norm = 0;
  double clipping_scale = 2;
  Tuning tuning;
  LossScaleConfig loss_scale;
  AverageConfig average;

  void declare(Schema& schema);
};

// Where optimizer state lives.
struct StatePlacement {
  bool sharded = false;    // Each rank keeps and updates its own slices.
  bool offloaded = false;  // In host memory, which the update kernel reads across the bus.
};

// AdamW, NovoGrad or ScaledAdam over the flat buffers. Its state is wide, and starts as zeros.
class Optimizer {
 public:
  // The master holds the weights at full precision. In fp32 it is the weights themselves.
  enum class Slot { kMaster, kMomentum, kVariance, kAverage };

  struct Bytes {
    int64_t device, host;
  };
  static Bytes bytes(const graph::ParameterSet& parameters, const OptimizerConfig& config,
                     const Buckets& buckets, DType type, StatePlacement placement);
  // With the master.
  static int slot_count(const OptimizerConfig& config);
  // The numbers in whole_state().
  static int64_t whole_state_size(const graph::ParameterSet& parameters,
                                  const OptimizerConfig& config);

  Optimizer(graph::ModelState& state, const graph::ParameterSet& parameters, const Buckets& buckets,
            int rank, StatePlacement placement, const OptimizerConfig& config);

  int64_t device_bytes() const;
  bool has(Slot slot) const;
  std::vector<WholeState> whole_state() const;
  // The spans that the next update leaves alone.
  std::vector<Span> held() const;
  // The spans whose state this rank holds.
  const std::vector<Span>& owned() const { return owned_; }
  // Of an element in an owned span.
  Pointer address(Slot slot, int64_t offset) const;

  // All slots of those spans, apart from a master that is the weights.
  const Memory& slots() const { return memory_; }

  // Of the running statistics. Every rank has all of it.
  Pointer average_statistics(int64_t offset) const;

  // The number of updates so far, and of the steps whose weights are in the average.
  int64_t updates = 0, averaged = 0;
  LossScale loss_scale;

  // Applies the summed gradient times `scale`, whose norm is then `norm`, clipped. Every rank ends
  // up with all the weights. It allocates nothing.
  void update(comm::Collectives& collectives, double learning_rate, double scale, double norm);

  void add_to_average();
  // Collective. The model takes the average as its weights. A second call undoes that exactly.
  void swap_average(comm::Collectives& collectives);

  // For sharded state, which has no second copy to be compared with: its checksum, less all that
  // updates have added to that. So it stays the same unless the state changes in another way.
  uint32_t invariant() const;

 private:
  void update(Span span, const Tuning::Stretch& stretch, double learning_rate, double scale) const;
  void gather_weights(comm::Collectives& collectives, int bucket) const;
  uint32_t* changes() const { return changes_.data().as<uint32_t>(); }

  graph::ModelState& state_;
  const Buckets& buckets_;
  StatePlacement placement_;
  OptimizerConfig config_;
  std::vector<Span> owned_;
  std::vector<int64_t> starts_;  // Of each owned span in a slot, and the slot's size.
  std::vector<Tuning::Stretch> stretches_;
  Memory memory_, average_statistics_;
  Memory changes_;  // What the kernels have added to the checksum of sharded state.
  std::optional<TensorNorms> norms_;
  std::optional<TensorScales> scales_;
};

}  // namespace headroom::optim
