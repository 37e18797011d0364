#include <optional>

#include "base/log.h"
#include "device/cuda/blas.h"
#include "device/cuda/dnn_attention.h"
#include "device/cuda/dnn_convolution.h"
#include "device/cuda/dnn_lstm.h"
#include "device/gpu.h"

namespace headroom {
namespace {

using cuda::check;

cudaDeviceProp properties_of(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "to describe the GPU");
  return properties;
}

cuda::Stream first_stream_on(int index) {
  check(cudaSetDevice(index), "to open the GPU");
  return cuda::create<cuda::Stream>("to open the GPU", cudaStreamCreateWithFlags,
                                    unsigned{cudaStreamNonBlocking});
}

Memory allocate_on_gpu(int64_t bytes) {
  void* address = nullptr;
  if (bytes > 0) check(cudaMalloc(&address, bytes), "on the GPU", bytes);
  return {address, bytes, cudaFree};
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index)
      : stream_(first_stream_on(index)),
        properties_(properties_of(index)),
        scratch_(allocate_on_gpu(kernels::Queue::kScratchBytes)),
        blas_(stream_.get(), allocate_on_gpu(cuda::Blas::kWorkspaceBytes)) {
    queue_ = {
        .target = kernels::Target::kCuda, .stream = stream_.get(), .scratch = scratch_.data()};
  }

  DeviceKind kind() const override { return DeviceKind::kCuda; }
  std::string name() const override { return properties_.name; }
  bool supports(DType type) const override {
    return type == DType::kF32 || type == DType::kF16 || type == fastest_type();
  }
  DType fastest_type() const override {
    return properties_.major >= 8 ? DType::kBf16 : DType::kF32;
  }

  Memory allocate(int64_t bytes) override { return allocate_on_gpu(bytes); }
  Memory allocate_host(int64_t bytes) override {
    void* address = nullptr;
    if (bytes > 0) check(cudaHostAlloc(&address, bytes, cudaHostAllocMapped), "on the host", bytes);
    return {address, bytes, cudaFreeHost};
  }
  int64_t free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "to measure the free memory");
    return static_cast<int64_t>(free);
  }

  void zero(Pointer to, int64_t bytes) override {
    if (bytes > 0) check(cudaMemsetAsync(to.address, 0, bytes, stream_.get()), "to clear memory");
  }
  void copy(Pointer to, Pointer from, int64_t bytes) override { upload(to, from.address, bytes); }
  // The runtime has staged pageable memory by the time that it returns.
  void upload(Pointer to, const void* from, int64_t bytes) override {
    if (bytes == 0) return;
    check(cudaMemcpyAsync(to.address, from, bytes, cudaMemcpyDefault, stream_.get()), "in a copy");
  }
  void start_upload(Pointer to, Pointer from, int64_t bytes) override {
    copy(to, from, bytes);
    check(cudaEventRecord(uploaded_.get(), stream_.get()), "in a copy");
  }
  void finish_uploads() override { check(cudaEventSynchronize(uploaded_.get()), "in a kernel"); }
  void download(void* to, Pointer from, int64_t bytes) override {
    copy({to}, from, bytes);
    synchronize();
  }
  void synchronize() override { check(cudaStreamSynchronize(stream_.get()), "in a kernel"); }
  void check_launches() override { check(cudaGetLastError(), "to launch a kernel"); }

  void matmul(const Matmul& product) override { blas_.multiply(product); }
  void convolve(const ConvolutionCall& call) override {
    if (!cudnn_has_this_card()) return Device::convolve(call);
    if (!convolution_) convolution_.emplace(*this);
    if (convolution_->run(call)) return;
    if (fallbacks_++ == 0) {
      log::warn("cuDNN cannot run a convolution of {} taps in its planned memory; using cuBLASLt",
                call.shape.taps);
    }
    Device::convolve(call);
  }
  bool attend(const AttentionCall& call) override {
    if (!attention_) attention_.emplace(*this);
    if (attention_->run(call)) return true;
    if (fallbacks_++ == 0)
      log::warn("this cuDNN has no fused attention that headroom can use; running it in tiles");
    return false;
  }
  void lstm_forward(const LstmCall& call) override {
    if (!cudnn_takes(call.shape.type)) return Device::lstm_forward(call);
    if (lstm().forward(call)) return;
    if (fallbacks_++ == 0) {
      log::warn("cuDNN cannot run an LSTM of width {} in its planned memory; running it stepwise",
                call.shape.width);
    }
    Device::lstm_forward(call);
  }
  int library_fallbacks() const override { return fallbacks_; }
  void lstm_backward(const LstmCall& call) override {
    if (!cudnn_takes(call.shape.type) || !lstm().backward(call)) Device::lstm_backward(call);
  }

 private:
  // cuDNN has had no cards before Turing since 9.11, and its LSTM has had bf16 since 9.13.
  bool cudnn_has_this_card() const {
    return 10 * properties_.major + properties_.minor >= 75 || cudnnGetVersion() < 91100;
  }
  bool cudnn_takes(DType type) const {
    return (type != DType::kBf16 || cudnnGetVersion() >= 91300) && cudnn_has_this_card();
  }

  // Models without an LSTM never load cuDNN's kernels.
  cuda::DnnLstm& lstm() { return lstm_ ? *lstm_ : lstm_.emplace(*this); }

  cuda::Stream stream_;
  cuda::Event uploaded_ = cuda::create<cuda::Event>("to open the GPU", cudaEventCreateWithFlags,
                                                    unsigned{cudaEventDisableTiming});
  cudaDeviceProp properties_;
  Memory scratch_;
  cuda::Blas blas_;
  std::optional<cuda::DnnLstm> lstm_;
  std::optional<cuda::DnnAttention> attention_;
  std::optional<cuda::DnnConvolution> convolution_;
  int fallbacks_ = 0;
};

}  // namespace

VisibleGpus visible_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) return {count, "no GPU is visible"};
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return {0, driver == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(status)};
}

std::unique_ptr<Device> open_gpu(int index) { return std::make_unique<CudaDevice>(index); }

int64_t gpu_memory(int index) { return static_cast<int64_t>(properties_of(index).totalGlobalMem); }

std::string gpu_identity(int index) {
  const cudaDeviceProp properties = properties_of(index);
  std::string identity;
  for (const unsigned char byte : properties.uuid.bytes) identity += fmt::format("{:02x}", byte);
  return identity;
}

}  // namespace headroom
