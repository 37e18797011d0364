#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "device/attention.h"
#include "device/card.h"
#include "device/convolution.h"
#include "device/fast_paths.h"
#include "device/lstm.h"
#include "device/matmul.h"
#include "device/memory.h"
#include "device/tuner.h"
#include "kernels/overrides.h"
#include "kernels/pending_sums.h"

namespace headroom {

// All that a plan needs to know of a device, so that it can plan for one that is not there.
enum class DeviceKind { kCpu, kCuda };

// A processor and its memory. Work runs in the order given, but may still be running when a call
// returns. Any call may throw OutOfMemory.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceKind kind() const = 0;
  virtual std::string name() const = 0;
  virtual bool supports(DType type) const = 0;
  // bf16 where the hardware has it.
  virtual DType fastest_type() const = 0;
  // The known card whose speeds are most like this GPU's.
  virtual const Card& card() const { return default_card(); }

  virtual Memory allocate(int64_t bytes) = 0;
  // Host memory that kernels can address too.
  virtual Memory allocate_host(int64_t bytes) = 0;
  virtual int64_t free_bytes() const = 0;
  // What a GPU's driver counts as in use on the card, by any process. A CPU has no such count.
  virtual int64_t driver_bytes() const { return 0; }

  virtual void zero(Pointer to, int64_t bytes) = 0;
  virtual void copy(Pointer to, Pointer from, int64_t bytes) = 0;
  // `from` may be reused as soon as this returns.
  virtual void upload(Pointer to, const void* from, int64_t bytes) = 0;
  // From memory of allocate_host, which must stay as it is until finish_uploads returns.
  virtual void start_upload(Pointer to, Pointer from, int64_t bytes) { copy(to, from, bytes); }
  virtual void finish_uploads() { synchronize(); }
  // Waits for the data.
  virtual void download(void* to, Pointer from, int64_t bytes) = 0;
  virtual void synchronize() = 0;
  // Throws if the last kernel failed to launch. `run` calls it.
  virtual void check_launch() {}

  virtual void matmul(const Matmul& product) = 0;
  virtual void convolve(const ConvolutionCall& call) { tapwise_convolution(*this, call); }
  // False, having done nothing, where the device has no fused kernel for the call.
  virtual bool attend(const AttentionCall& /*call*/) { return false; }
  virtual void lstm_forward(const LstmCall& call) { stepwise_lstm_forward(*this, call); }
  virtual void lstm_backward(const LstmCall& call) { stepwise_lstm_backward(*this, call); }

  // Whether the card and its libraries have the path for this type, and it is allowed.
  virtual bool offers(FastPath /*path*/, DType /*type*/) const { return false; }
  virtual FastPathUse& use_of(FastPath path) { return fast_paths_.at(static_cast<size_t>(path)); }
  // Off for checks and warm-ups, whose shapes are not the run's.
  void warn_of_refusals(bool warns) {
    for (const FastPath path : kFastPaths) use_of(path).warns = warns;
  }

  // Null for a device that has nothing to tune.
  virtual Tuner* tuner() { return nullptr; }
  OverrideChoices& overrides() { return overrides_; }

  // Lets fp32 products round their operands to TF32, on a GPU that has it. Returns the old setting.
  bool allow_tf32(bool allowed) { return std::exchange(allows_tf32_, allowed); }
  bool allows_tf32() const { return allows_tf32_; }

  template <class Kernel>
  void run(DType type, const Kernel& kernel) {
    if constexpr (requires { Kernel::kHasOverrides; }) {
      if (run_override(type, kernel)) return;
    }
    if constexpr (!kernels::kRunsOnCuda<Kernel>)
      cpu_kernel_flops_ += static_cast<double>(kernel.traffic().flops);
    kernels::launch(queue_, type, kernel);
    check_launch();
  }

  // Returns false, having done nothing, unless an override takes the launch.
  template <class Kernel>
  bool run_override(DType type, const Kernel& kernel) {
    const kernels::Override<Kernel>* found = find_override(type, kernel);
    if (found == nullptr) return false;
    ++use_of(FastPath::kOverride).tries;
    overrides_.used.insert(found->name);
    found->run(queue_, type, kernel);
    check_launch();
    return true;
  }
  template <class Kernel>
  bool has_override(DType type, const Kernel& kernel) {
    return find_override(type, kernel) != nullptr;
  }

  // See kernels/pending_sums.h. A CPU gains nothing by waiting, so it never does.
  void let_sums_wait(bool may_wait) const {
    queue_.sums->may_wait = may_wait && kind() == DeviceKind::kCuda;
  }
  void finish_sums() {
    kernels::finish_sums(queue_);
    check_launch();
  }
  const kernels::Queue& queue() const { return queue_; }

  // Copies between host numbers (float or double) and device elements of any type.
  template <class Number>
  void write(Pointer to, DType type, std::span<const Number> values);
  template <class Number>
  std::vector<Number> read(Pointer from, DType type, int64_t count);

 protected:
  kernels::Queue queue_;
  std::array<FastPathUse, kFastPaths.size()> fast_paths_;
  double cpu_kernel_flops_ = 0;  // Of the products that kernels/cpu does without matmul().

 private:
  template <class Kernel>
  const kernels::Override<Kernel>* find_override(DType type, const Kernel& kernel) {
    if (queue_.target != kernels::Target::kCuda || !use_of(FastPath::kOverride).allowed)
      return nullptr;
    for (const kernels::Override<Kernel>& each : kernels::overrides_of<Kernel>()) {
      if (each.accepts(queue_.capability, type, kernel) && !overrides_.declined.contains(each.name))
        return &each;
    }
    return nullptr;
  }

  OverrideChoices overrides_;
  bool allows_tf32_ = false;
};

}  // namespace headroom
