#pragma once

#include <map>

#include "device/device.h"

namespace headroom {

// What some calls of a GPU add up to.
struct WorkCount {
  int64_t launches = 0;     // Of headroom's own kernels.
  int64_t products = 0;     // Calls of cuBLASLt and cuDNN.
  int64_t copies = 0;       // Memsets and copies.
  int64_t other_bytes = 0;  // The operands of all but the products, each once for each call.
  int64_t flops = 0;        // Of all matrix work, that of headroom's own kernels too.
  int64_t unaligned = 0;    // 16-bit products that tensor cores cannot take at full speed.
  double seconds = 0;       // An estimate.

  int64_t calls() const { return launches + products + copies; }
  WorkCount& operator+=(const WorkCount& other);
};

// A GPU that runs nothing, and counts what it is given. Its memory has addresses but no contents,
// and reads as zeros. It assumes that cuDNN takes all that it is offered.
class CountingDevice final : public Device {
 public:
  explicit CountingDevice(const Card& card);

  // The work since the last `reset`, by the name of the kernel or library call, and in all.
  std::map<std::string, WorkCount> counts() const;
  WorkCount total() const;
  const kernels::Tally& tally() const { return tally_; }
  void reset();

  DeviceKind kind() const override { return DeviceKind::kCuda; }
  std::string name() const override { return std::string(card_.name); }
  bool supports(DType type) const override {
    return type != DType::kBf16 || fastest_type() == type;
  }
  DType fastest_type() const override { return card_.has_bf16() ? DType::kBf16 : DType::kF32; }
  const Card& card() const override { return card_; }

  Memory allocate(int64_t bytes) override;
  Memory allocate_host(int64_t bytes) override;
  int64_t free_bytes() const override { return card_.memory; }

  void zero(Pointer to, int64_t bytes) override;
  void copy(Pointer to, Pointer from, int64_t bytes) override;
  void upload(Pointer to, const void* from, int64_t bytes) override;
  void start_upload(Pointer to, Pointer from, int64_t bytes) override {
    upload(to, from.address, bytes);
  }
  void download(void* to, Pointer from, int64_t bytes) override;
  void synchronize() override {}

  void matmul(const Matmul& product) override;
  void convolve(const ConvolutionCall& call) override;
  bool attend(const AttentionCall& call) override;
  void lstm_forward(const LstmCall& call) override;
  void lstm_backward(const LstmCall& call) override;
  bool offers(FastPath path, DType type) const override;

 private:
  Card card_;
  kernels::Tally tally_;
  kernels::PendingSums sums_;
  std::map<std::string, WorkCount> calls_;       // All but the kernels, which are in the tally.
  uintptr_t next_address_ = uintptr_t{1} << 56;  // No host memory is there.
};

// The name of a tallied kernel's type, without its namespace.
std::string name_of(const kernels::Tally::Kernel& kernel);

}  // namespace headroom
