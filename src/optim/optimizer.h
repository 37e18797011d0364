#pragma once

#include <optional>

#include "optim/average.h"
#include "optim/loss_scale.h"
#include "optim/partition.h"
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

// AdamW, NovoGrad or ScaledAdam over the flat buffers. Its state has the type that wide() gives
// (fp32, or float64 for a float64 model), and starts as zeros.
class Optimizer {
 public:
  // A slot is an array of state with one element per parameter. The master slot holds the weights
  // at full precision; in fp32 it is the model's weights themselves.
  enum class Slot { kMaster, kMomentum, kVariance, kAverage };

  struct Bytes {
    int64_t device, host;
  };
  static Bytes bytes(const Partition& partition, const OptimizerConfig& config, DType type);
  // The number of slots, counting the master weights.
  static int slot_count(const OptimizerConfig& config);
  // The total number of elements in whole_state().
  static int64_t whole_state_size(const graph::ParameterSet& parameters,
                                  const OptimizerConfig& config);

  Optimizer(graph::ModelState& state, const Partition& partition, int seat,
            const OptimizerConfig& config);

  int64_t device_bytes() const;
  bool has(Slot slot) const;
  std::vector<WholeState> whole_state() const;
  // The parts of the owned spans that the next update leaves alone.
  std::vector<Span> held() const;
  // The spans whose state this rank holds.
  const std::vector<Slice>& owned() const { return owned_; }
  // The address in `slot` of the element at flat `offset`, which must lie in an owned span.
  Pointer address(Slot slot, int64_t offset) const;

  // The memory of all slots of the owned spans. In fp32 it excludes the master weights, which are
  // the model's own.
  const Memory& slots() const { return memory_; }

  // The address of the averaged running statistics at `offset`. Every rank holds them in full.
  Pointer average_statistics(int64_t offset) const;

  // The number of updates so far, and of the steps whose weights are in the average.
  int64_t updates = 0, averaged = 0;
  LossScale loss_scale;

  // The collectives that the methods below take are those within the group.

  // Collective. Starts sending the host what update() needs to know of the summed gradient. The
  // host must wait for the device between the two.
  void measure(comm::Collectives& collectives);
  // Multiplies the summed gradient by `scale`, clips it, and updates the weights. `norm` is the
  // gradient's norm after scaling. Unless the weights are sharded, every rank ends up with all of
  // them. It allocates nothing.
  void update(comm::Collectives& collectives, double learning_rate, double scale, double norm);

  // Collective. Gives every rank the weights of the others' slices, unless the weights are sharded.
  void share_weights(comm::Collectives& collectives) const;

  void add_to_average();
  // Swaps the model's weights with their average. A second call undoes that exactly. Collective.
  void swap_average(comm::Collectives& collectives);

  // Detects corruption of sharded state, which may have no replica to compare with. Returns the
  // state's checksum minus all that updates have added to the checksum, so the result stays
  // constant unless something other than an update changes the state.
  uint32_t invariant() const;

 private:
  void update(Span span, const Tuning::Stretch& stretch, double learning_rate, double scale) const;
  void gather_weights(comm::Collectives& collectives, int bucket) const;
  uint32_t* changes() const { return changes_.data().as<uint32_t>(); }

  graph::ModelState& state_;
  const Buckets& buckets_;
  StatePlacement placement_;
  OptimizerConfig config_;
  std::vector<Slice> owned_;
  std::vector<Tuning::Stretch> stretches_;
  Memory memory_, average_statistics_;
  Memory changes_;  // What the kernels have added to the checksum of sharded state.
  std::optional<TensorNorms> norms_;
  std::optional<TensorScales> scales_;
};

}  // namespace headroom::optim
