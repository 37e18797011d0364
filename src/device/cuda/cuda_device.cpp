#include <cstring>
#include <optional>

#include "base/log.h"
#include "device/cuda/blas.h"
#include "device/cuda/dnn_attention.h"
#include "device/cuda/dnn_convolution.h"
#include "device/cuda/dnn_lstm.h"
#include "device/cuda/dnn_support.h"
#include "device/cuda/timeline.h"
#include "device/gpu.h"
#include "device/host.h"
#include "kernels/nn/copy.h"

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

Memory allocate_pinned(int64_t bytes) {
  void* address = nullptr;
  if (bytes > 0) check(cudaHostAlloc(&address, bytes, cudaHostAllocMapped), "on the host", bytes);
  return {address, bytes, cudaFreeHost};
}

struct MemoryCount {
  size_t free = 0, total = 0;

  MemoryCount() { check(cudaMemGetInfo(&free, &total), "to measure the free memory"); }
};

class CudaDevice final : public Device, Tuner {
 public:
  explicit CudaDevice(int index)
      : stream_(first_stream_on(index)),
        properties_(properties_of(index)),
        scratch_(allocate_on_gpu(kernels::Queue::kScratchBytes)),
        blas_(stream_.get(), allocate_on_gpu(cuda::Blas::kWorkspaceBytes)) {
    queue_ = {.target = kernels::Target::kCuda,
              .stream = stream_.get(),
              .scratch = scratch_.data(),
              .sums = &sums_,
              .capability = kernels::code_capability(capability())};
    require_code();
  }

  DeviceKind kind() const override { return DeviceKind::kCuda; }
  std::string name() const override { return properties_.name; }
  bool supports(DType type) const override {
    return type == DType::kF32 || type == DType::kF16 || type == fastest_type();
  }
  DType fastest_type() const override {
    return properties_.major >= 8 ? DType::kBf16 : DType::kF32;
  }

  const Card& card() const override { return card_like(name(), capability()); }

  Memory allocate(int64_t bytes) override { return allocate_on_gpu(bytes); }
  Memory allocate_host(int64_t bytes) override { return allocate_pinned(bytes); }
  int64_t free_bytes() const override { return static_cast<int64_t>(MemoryCount().free); }
  int64_t driver_bytes() const override {
    const MemoryCount count;
    return static_cast<int64_t>(count.total - count.free);
  }

  void zero(Pointer to, int64_t bytes) override {
    if (bytes > 0) check(cudaMemsetAsync(to.address, 0, bytes, stream_.get()), "to clear memory");
  }
  void copy(Pointer to, Pointer from, int64_t bytes) override {
    start_copy(to, from.address, bytes);
  }
  // CUDA may still be reading pageable memory when an asynchronous copy returns. A large upload
  // therefore waits for the stream, and a small one avoids the wait by going through a pinned
  // buffer.
  void upload(Pointer to, const void* from, int64_t bytes) override {
    if (bytes == 0) return;
    if (bytes > kStagingBytes) {
      start_copy(to, from, bytes);
      return synchronize();
    }
    if (staged_bytes_ + bytes > kStagingBytes) synchronize();
    void* const staged = staging_.data().plus_bytes(staged_bytes_).address;
    staged_bytes_ += round_up<int64_t>(bytes, 16);
    start_copy(to, std::memcpy(staged, from, bytes), bytes);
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
  void synchronize() override {
    check(cudaStreamSynchronize(stream_.get()), "in a kernel");
    staged_bytes_ = 0;
  }
  void check_launch() override { check(cudaGetLastError(), "to launch a kernel"); }

  void matmul(const Matmul& product) override { blas_.multiply(product); }
  void convolve(const ConvolutionCall& call) override {
    const auto run = [&] { return made(convolution_).run(call); };
    if (!take(FastPath::kConvolution, call.shape.type, run)) Device::convolve(call);
  }
  bool attend(const AttentionCall& call) override {
    return take(FastPath::kAttention, call.shape.type, [&] { return made(attention_).run(call); });
  }
  void lstm_forward(const LstmCall& call) override {
    const auto run = [&] { return made(lstm_).forward(call); };
    if (!take(FastPath::kLstm, call.shape.type, run)) Device::lstm_forward(call);
  }
  void lstm_backward(const LstmCall& call) override {
    const auto run = [&] { return made(lstm_).backward(call); };
    if (!take(FastPath::kLstm, call.shape.type, run)) Device::lstm_backward(call);
  }

  bool offers(FastPath path, DType type) const override {
    return fast_paths_.at(static_cast<size_t>(path)).allowed &&
           cuda::cudnn_can_run(path, type, capability(), cudnnGetVersion());
  }

  Tuner* tuner() override { return this; }

 private:
  static constexpr int64_t kStagingBytes = 256 << 10;

  std::string identity() const override {
    int driver = 0;
    check(cudaDriverGetVersion(&driver), "to describe the GPU");
    return fmt::format("{} with {} multiprocessors, CUDA {}, cuBLASLt {}, cuDNN {}", name(),
                       properties_.multiProcessorCount, driver, cublasLtGetVersion(),
                       cudnnGetVersion());
  }
  void mark_time() override { timeline_.mark(); }
  std::vector<double> seconds_between_marks() override { return timeline_.take_laps(); }
  void time_new_products(bool is_on) override { blas_.time_new_products(is_on); }
  std::vector<ProductChoice> product_choices() const override { return blas_.choices(); }
  void set_product_choices(std::vector<ProductChoice> choices) override {
    blas_.set_choices(std::move(choices));
  }

  int capability() const { return 10 * properties_.major + properties_.minor; }

  // All kernels are built for the same architectures, so one launch shows whether this GPU can run
  // them.
  void require_code() {
    const Pointer cells = scratch_.data();
    zero(cells, sizeof(float));
    kernels::launch(queue_, DType::kF32, kernels::Copy{cells, cells.plus_bytes(256), 1});
    const cudaError_t status = cudaGetLastError();
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
        status == cudaErrorUnsupportedPtxVersion) {
      refuse(
          "this build has no code that the {} on {} can run ({}). It was built for {}; build it "
          "with -DCMAKE_CUDA_ARCHITECTURES={}, and a CUDA toolkit that knows that card.",
          name(), host::name(), cudaGetErrorString(status), HEADROOM_CUDA_ARCHITECTURES,
          capability());
    }
    check(status, "to launch a kernel");
  }

  void start_copy(Pointer to, const void* from, int64_t bytes) {
    if (bytes == 0) return;
    check(cudaMemcpyAsync(to.address, from, bytes, cudaMemcpyDefault, stream_.get()), "in a copy");
  }

  // Tries the fast path with `run`. Returns false if the caller must fall back to the plain
  // kernels.
  template <class Run>
  bool take(FastPath path, DType type, const Run& run) {
    if (!offers(path, type)) return false;
    FastPathUse& use = use_of(path);
    ++use.tries;
    if (run()) return true;
    ++use.refusals;
    if (std::exchange(use.warns, false)) {
      log::warn(
          "{} cannot take some of this run's shapes within its planned memory, or at all; plain "
          "kernels take those",
          name_of(path));
    }
    return false;
  }

  // Creates the cuDNN wrapper on first use, so that a model never loads a part of cuDNN that it
  // does not need.
  template <class Library>
  Library& made(std::optional<Library>& library) {
    return library ? *library : library.emplace(*this);
  }

  cuda::Stream stream_;
  cuda::Event uploaded_ = cuda::create<cuda::Event>("to open the GPU", cudaEventCreateWithFlags,
                                                    unsigned{cudaEventDisableTiming});
  cudaDeviceProp properties_;
  Memory scratch_;
  Memory sums_pool_ = allocate_on_gpu(kernels::PendingSums::kGpuPoolBytes);
  kernels::PendingSums sums_{sums_pool_.data(), sums_pool_.bytes()};
  cuda::Timeline timeline_{stream_.get()};
  cuda::Blas blas_;
  std::optional<cuda::DnnLstm> lstm_;
  std::optional<cuda::DnnAttention> attention_;
  std::optional<cuda::DnnConvolution> convolution_;
  Memory staging_ = allocate_pinned(kStagingBytes);
  int64_t staged_bytes_ = 0;  // Bytes of `staging_` used since the stream was last synchronised.
};

}  // namespace

VisibleGpus visible_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) return {count, "no GPU is visible"};
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0 || status == cudaErrorStubLibrary) return {0, "no NVIDIA driver is installed"};
  if (status == cudaErrorNoDevice) return {0, "no GPU is visible"};
  if (status != cudaErrorInsufficientDriver) return {0, cudaGetErrorString(status)};
  return {0, fmt::format("the driver is for CUDA {}, and this build needs one for CUDA {}",
                         driver / 1000, CUDART_VERSION / 1000)};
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
