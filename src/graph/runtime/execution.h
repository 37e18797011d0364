#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "graph/runtime/arena.h"
#include "graph/runtime/context.h"

namespace headroom::graph {

// One run of a laid-out micro-batch: fill the inputs, run, read the outputs.
class Execution {
 public:
  // Called after each instruction has been given to the device.
  using Observer = std::function<void(int instruction)>;

  // Grows the arena if the layout needs that.
  Execution(const ModelState& state, const Layout& layout, Arena& arena);

  const Layout& layout() const { return layout_; }
  const ModelState& state() const { return state_; }
  Device& device() const { return state_.device(); }

  const Step& step() const { return step_; }
  void set_step(int64_t number) { step_.number = number; }
  void set_carried(const Carried& carried) { step_.carried = &carried; }

  std::span<RandomKey> utterance_keys() { return staged<RandomKey>(layout_.keys()); }
  // For an input of floats or integers.
  template <class Element>
  std::span<Element> input(const Tensor& tensor) {
    return staged<Element>(layout_.buffer(layout_.program().value_buffer(tensor.id)));
  }
  // For an input of any real type.
  void set(const Tensor& tensor, std::span<const double> values);
  // Multiplies the objectives' weights, and so every gradient, by `factor`. Set the weights first.
  void scale_objectives(double factor);

  // With guard bytes in the layout, new buffers start as NaN, and writing past one throws.
  void run(RandomKey step_key = {}, const Observer& observer = {});

  // Runs again, with the inputs that the last run left on the device.
  void run_again(RandomKey step_key = {}, const Observer& observer = {});

  // Starts to copy the outputs to memory of Device::allocate_host, so that the next execution can
  // have the arena without a wait. `value` reads them there, so synchronise the device before it.
  static int64_t output_bytes(const Layout& layout);
  void start_saving_outputs(Carver& host_memory);

  // Returns the values of an output, once the run is over.
  template <class Number = double>
  std::vector<Number> value(const Tensor& tensor) const {
    return read<Number>(layout_.program().value_buffer(tensor.id));
  }
  std::vector<double> gradient(const Tensor& input) const {
    return read<double>(layout_.program().gradient_buffer(input.id));
  }

  // Where a buffer lies, while it is alive.
  Pointer address(int buffer) const { return arena_.plus_bytes(layout_.buffer(buffer).offset); }
  const Shape& shape(int buffer) const;
  // The offset of the end of the highest memory that any op used.
  int64_t high_water() const { return high_water_; }

 private:
  template <class Element>
  std::span<Element> staged(Extent extent) {
    return {staging_.plus_bytes(extent.offset).as<Element>(), extent.bytes / sizeof(Element)};
  }
  template <class Number>
  std::vector<Number> read(int buffer) const;
  void stage_tables();
  void execute(int index, RandomKey step_key);
  void arm_guards(int index);
  void check_guards(int index);

  const ModelState& state_;
  const Layout& layout_;
  Pointer arena_;
  Pointer staging_;
  Step step_;
  int64_t high_water_ = 0;
  std::map<int, Pointer> saved_outputs_;  // By buffer.
};

}  // namespace headroom::graph
