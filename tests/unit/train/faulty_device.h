#pragma once

#include <functional>
#include <limits>

#include "device/cpu/cpu_device.h"

namespace headroom::test {

// A CPU whose memory can be taken away, and whose matrix products can fail as a library's do.
class FaultyDevice : public Device {
 public:
  FaultyDevice() { queue_ = cpu_->queue(); }

  int64_t capacity = std::numeric_limits<int64_t>::max();
  int64_t in_use = 0, most_in_use = 0;
  std::function<void(const Matmul&)> before_product;

  Memory allocate(int64_t bytes) override {
    if (bytes > capacity - in_use) throw OutOfMemory("the device is full", bytes);
    const auto block = std::make_shared<Memory>(cpu_->allocate(bytes));
    most_in_use = std::max(most_in_use, in_use += bytes);
    return {block->data().address, bytes,
            [this, block](void* /*address*/) { in_use -= block->bytes(); }};
  }
  void matmul(const Matmul& product) override {
    if (before_product) before_product(product);
    cpu_->matmul(product);
  }

  DeviceKind kind() const override { return DeviceKind::kCpu; }
  std::string name() const override { return "faulty"; }
  bool supports(DType /*type*/) const override { return true; }
  DType fastest_type() const override { return DType::kF32; }
  Memory allocate_host(int64_t bytes) override { return cpu_->allocate_host(bytes); }
  int64_t free_bytes() const override { return capacity - in_use; }
  void zero(Pointer to, int64_t bytes) override { cpu_->zero(to, bytes); }
  void copy(Pointer to, Pointer from, int64_t bytes) override { cpu_->copy(to, from, bytes); }
  void upload(Pointer to, const void* from, int64_t bytes) override {
    cpu_->upload(to, from, bytes);
  }
  void download(void* to, Pointer from, int64_t bytes) override { cpu_->download(to, from, bytes); }
  void synchronize() override {}

 private:
  std::unique_ptr<Device> cpu_ = open_cpu(1);
};

}  // namespace headroom::test
