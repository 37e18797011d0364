#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "device/attention.h"
#include "device/convolution.h"
#include "device/fast_paths.h"
#include "device/lstm.h"
#include "device/matmul.h"
#include "device/memory.h"
#include "kernels/overrides.h"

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

  template <class Kernel>
  void run(DType type, const Kernel& kernel) {
    if (!launch_override(type, kernel)) kernels::launch(queue_, type, kernel);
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

 private:
  template <class Kernel>
  bool launch_override([[maybe_unused]] DType type, [[maybe_unused]] const Kernel& kernel) {
    if constexpr (HEADROOM_HAS_CUDA && requires { Kernel::kHasOverrides; }) {
      FastPathUse& use = use_of(FastPath::kOverride);
      if (const auto* found = use.allowed ? find_override(queue_, type, kernel) : nullptr) {
        ++use.tries;
        found->launch(queue_, type, kernel);
        return true;
      }
    }
    return false;
  }
};

}  // namespace headroom
