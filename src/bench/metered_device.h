#pragma once

#include <memory>

#include "base/stopwatch.h"
#include "device/device.h"

namespace headroom::bench {

// Wraps another device, and counts the FLOPs and time of its matrix products. The products that
// cuDNN runs internally are not counted.
class MeteredDevice final : public Device {
 public:
  explicit MeteredDevice(std::unique_ptr<Device> inner) : inner_(std::move(inner)) {
    queue_ = inner_->queue();
    allow_tf32(inner_->allows_tf32());
  }

  double flops() const { return flops_ + cpu_kernel_flops_; }
  // On a GPU, this is only the time to launch the products.
  double product_seconds() const { return product_seconds_; }

  void matmul(const Matmul& product) override {
    flops_ += 2.0 * product.batch *
              static_cast<double>(product.a.rows * product.a.columns * product.b.columns);
    const Stopwatch stopwatch;
    inner_->matmul(product);
    product_seconds_ += stopwatch.seconds();
  }
  void convolve(const ConvolutionCall& call) override {
    is_cpu() ? Device::convolve(call) : inner_->convolve(call);
  }
  void lstm_forward(const LstmCall& call) override {
    is_cpu() ? Device::lstm_forward(call) : inner_->lstm_forward(call);
  }
  void lstm_backward(const LstmCall& call) override {
    is_cpu() ? Device::lstm_backward(call) : inner_->lstm_backward(call);
  }

  bool attend(const AttentionCall& call) override { return inner_->attend(call); }
  DeviceKind kind() const override { return inner_->kind(); }
  std::string name() const override { return inner_->name(); }
  bool supports(DType type) const override { return inner_->supports(type); }
  DType fastest_type() const override { return inner_->fastest_type(); }
  Memory allocate(int64_t bytes) override { return inner_->allocate(bytes); }
  Memory allocate_host(int64_t bytes) override { return inner_->allocate_host(bytes); }
  int64_t free_bytes() const override { return inner_->free_bytes(); }
  void zero(Pointer to, int64_t bytes) override { inner_->zero(to, bytes); }
  void copy(Pointer to, Pointer from, int64_t bytes) override { inner_->copy(to, from, bytes); }
  void upload(Pointer to, const void* from, int64_t bytes) override {
    inner_->upload(to, from, bytes);
  }
  void start_upload(Pointer to, Pointer from, int64_t bytes) override {
    inner_->start_upload(to, from, bytes);
  }
  void finish_uploads() override { inner_->finish_uploads(); }
  void download(void* to, Pointer from, int64_t bytes) override {
    inner_->download(to, from, bytes);
  }
  void synchronize() override { inner_->synchronize(); }
  void check_launch() override { inner_->check_launch(); }
  bool offers(FastPath path, DType type) const override { return inner_->offers(path, type); }
  FastPathUse& use_of(FastPath path) override { return inner_->use_of(path); }
  const Card& card() const override { return inner_->card(); }
  Tuner* tuner() override { return inner_->tuner(); }
  int64_t driver_bytes() const override { return inner_->driver_bytes(); }

 private:
  bool is_cpu() const { return kind() == DeviceKind::kCpu; }

  std::unique_ptr<Device> inner_;
  double flops_ = 0, product_seconds_ = 0;
};

}  // namespace headroom::bench
