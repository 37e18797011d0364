#include "device/cpu/cpu_device.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <cstring>

#include "device/cpu/cpu_matmul.h"
#include "device/cpu/pages.h"
#include "device/host.h"

namespace headroom {
namespace {

// Gradients of a trained model are full of denormals, which are up to 100 times slower.
void flush_denormals([[maybe_unused]] int threads) {
#ifdef __x86_64__
  constexpr unsigned kFlushResultsAndOperands = 0x8040;
#pragma omp parallel num_threads(threads)
  _mm_setcsr(_mm_getcsr() | kFlushResultsAndOperands);
#endif
}

void require_instruction_set() {
#if HEADROOM_AVX2
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    refuse("this build needs AVX2, which {} lacks. Build with -DHEADROOM_AVX2=OFF.", host::name());
  }
#endif
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int threads) : scratch_(map_pages(kernels::Queue::kScratchBytes)) {
    require_instruction_set();
    make_blas_single_threaded();
    flush_denormals(threads);
    queue_ = {.threads = threads, .scratch = scratch_.data(), .sums = &sums_};
  }

  DeviceKind kind() const override { return DeviceKind::kCpu; }
  std::string name() const override { return host::processor_name(); }
  bool supports(DType /*type*/) const override { return true; }
  DType fastest_type() const override { return DType::kF32; }

  Memory allocate(int64_t bytes) override { return map_pages(bytes); }
  Memory allocate_host(int64_t bytes) override { return map_pages(bytes); }
  int64_t free_bytes() const override { return host::memory_limit() - host::resident_bytes(); }

  void zero(Pointer to, int64_t bytes) override {
    if (bytes > 0) std::memset(to.address, 0, bytes);
  }
  void copy(Pointer to, Pointer from, int64_t bytes) override { upload(to, from.address, bytes); }
  void upload(Pointer to, const void* from, int64_t bytes) override {
    if (bytes > 0) std::memcpy(to.address, from, bytes);
  }
  void download(void* to, Pointer from, int64_t bytes) override { copy({to}, from, bytes); }
  void synchronize() override {}

  void matmul(const Matmul& product) override { cpu_matmul(product, queue_.threads); }

 private:
  Memory scratch_;
  kernels::PendingSums sums_{scratch_.data(), scratch_.bytes()};
};

}  // namespace

std::unique_ptr<Device> open_cpu(int threads) { return std::make_unique<CpuDevice>(threads); }

}  // namespace headroom
