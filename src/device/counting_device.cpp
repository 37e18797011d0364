#include "device/counting_device.h"

#include <algorithm>
#include <boost/core/demangle.hpp>

#include "device/cpu/pages.h"
#include "kernels/nn/copy.h"

namespace headroom {
namespace {

bool is_aligned_for_tensor_cores(const Matrix& m, int batch) {
  constexpr int64_t kBytes = 16;
  const int64_t elements = m.stride | (batch > 1 ? m.batch_stride : 0);
  return reinterpret_cast<uintptr_t>(m.data.address) % kBytes == 0 &&
         elements * size_of(m.type) % kBytes == 0;
}

// cuDNN keeps an LSTM's weights in its own order, so each gate's matrices and biases move apart.
template <class Move>
void for_each_lstm_part(const LstmShape& shape, const Move& move) {
  for (int part = 0; part < 8; ++part) {
    move(int64_t{shape.width} * shape.width);
    move(shape.width);
  }
}

int64_t lstm_pass_flops(const LstmShape& shape) {
  return 16 * shape.rows * shape.width * shape.width;
}

}  // namespace

WorkCount& WorkCount::operator+=(const WorkCount& other) {
  for (const auto field : {&WorkCount::launches, &WorkCount::products, &WorkCount::copies,
                           &WorkCount::other_bytes, &WorkCount::flops, &WorkCount::unaligned})
    this->*field += other.*field;
  seconds += other.seconds;
  return *this;
}

std::string name_of(const kernels::Tally::Kernel& kernel) {
  const std::string whole = boost::core::demangle(kernel.type->name());
  return whole.substr(whole.rfind(':') + 1);
}

CountingDevice::CountingDevice(const Card& card) : card_(card) {
  sums_ = {allocate(kernels::PendingSums::kGpuPoolBytes).data(),
           kernels::PendingSums::kGpuPoolBytes};
  queue_ = {.target = kernels::Target::kCuda,
            .scratch = allocate(kernels::Queue::kScratchBytes).data(),
            .sums = &sums_,
            .capability = card.capability,
            .tally = &tally_};
}

std::map<std::string, WorkCount> CountingDevice::counts() const {
  std::vector<int> launches(tally_.kernels.size());
  for (const int kernel : tally_.launches) ++launches[kernel];
  std::map<std::string, WorkCount> all = calls_;
  for (size_t i = 0; i < launches.size(); ++i) {
    const kernels::Tally::Kernel& kernel = tally_.kernels[i];
    if (launches[i] == 0) continue;
    all[name_of(kernel)] +=
        {.launches = launches[i],
         .other_bytes = kernel.bytes,
         .flops = kernel.flops,
         .seconds = card_.seconds_of_kernel(kernel.bytes, kernel.flops, launches[i])};
  }
  return all;
}

WorkCount CountingDevice::total() const {
  WorkCount sum;
  for (const auto& [name, count] : counts()) sum += count;
  return sum;
}

void CountingDevice::reset() {
  tally_ = {};
  calls_.clear();
}

Memory CountingDevice::allocate(int64_t bytes) {
  const uintptr_t address =
      std::exchange(next_address_, next_address_ + round_up(bytes, Carver::kAlignment));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is ever read there.
  return {reinterpret_cast<void*>(address), bytes, [](void* /*address*/) {}};
}

Memory CountingDevice::allocate_host(int64_t bytes) { return map_pages(bytes, /*commits=*/false); }

void CountingDevice::zero(Pointer /*to*/, int64_t bytes) {
  if (bytes > 0)
    calls_["memset"] +=
        {.copies = 1, .other_bytes = bytes, .seconds = card_.seconds_of_copy(bytes)};
}

void CountingDevice::copy(Pointer /*to*/, Pointer /*from*/, int64_t bytes) {
  if (bytes > 0)
    calls_["copy"] +=
        {.copies = 1, .other_bytes = 2 * bytes, .seconds = card_.seconds_of_copy(2 * bytes)};
}

void CountingDevice::upload(Pointer /*to*/, const void* /*from*/, int64_t bytes) {
  if (bytes > 0)
    calls_["copy to or from the host"] +=
        {.copies = 1, .other_bytes = bytes, .seconds = card_.seconds_of_host_copy(bytes)};
}

void CountingDevice::download(void* to, Pointer from, int64_t bytes) {
  std::fill_n(static_cast<std::byte*>(to), bytes, std::byte{});
  upload(from, to, bytes);
}

void CountingDevice::matmul(const Matmul& product) {
  const bool is_aligned = std::ranges::all_of(
      std::array{product.a, product.b, product.result},
      [&](const Matrix& m) { return is_aligned_for_tensor_cores(m, product.batch); });
  calls_[product.batch > 1 ? "batched matrix product" : "matrix product"] +=
      {.products = 1,
       .flops = 2 * product.batch * product.a.rows * product.a.columns * product.b.columns,
       .unaligned = is_narrow(product.a.type) && !is_aligned ? 1 : 0,
       .seconds = card_.seconds_of(product)};
}

void CountingDevice::convolve(const ConvolutionCall& call) {
  const ConvolutionShape& s = call.shape;
  if (!offers(FastPath::kConvolution, s.type)) return Device::convolve(call);
  const int64_t terms = int64_t{s.taps} * s.inputs / s.groups, outputs = s.outputs / s.groups;
  const Matmul as_product{{{}, s.type, s.rows, terms},
                          {{}, s.type, terms, outputs},
                          {{}, s.type, s.rows, outputs},
                          false,
                          s.groups};
  calls_["cuDNN's convolution"] += {.products = 1,
                                    .flops = 2 * s.rows * s.weight_size(),
                                    .seconds = card_.seconds_of(as_product)};
  if (call.pass == ConvolutionPass::kWeightGradient)
    run(s.type, kernels::AddToWide{{}, {}, s.weight_size()});
}

bool CountingDevice::attend(const AttentionCall& call) {
  const AttentionShape& s = call.shape;
  const int calls = call.dresult ? 2 : 1, products = call.dresult ? 7 : 2;
  const int64_t flops = 2 * s.elements() * s.frames * products;
  calls_["cuDNN's attention"] +=
      {.products = calls, .flops = flops, .seconds = card_.seconds_of_kernel(0, flops, calls)};
  return true;
}

void CountingDevice::lstm_forward(const LstmCall& call) {
  const LstmShape& s = call.shape;
  if (!offers(FastPath::kLstm, s.type)) return Device::lstm_forward(call);
  for_each_lstm_part(s, [&](int64_t size) { copy({}, {}, size * size_of(s.type)); });
  calls_["cuDNN's LSTM"] +=
      {.products = 1, .flops = lstm_pass_flops(s), .seconds = Card::seconds_of_lstm_pass(s.steps)};
}

void CountingDevice::lstm_backward(const LstmCall& call) {
  const LstmShape& s = call.shape;
  if (!offers(FastPath::kLstm, s.type)) return Device::lstm_backward(call);
  zero({}, int64_t{8} * (s.width + 1) * s.width * size_of(s.type));
  calls_["cuDNN's LSTM"] += {.products = 2,
                             .flops = 2 * lstm_pass_flops(s),
                             .seconds = 2 * Card::seconds_of_lstm_pass(s.steps)};
  for_each_lstm_part(s, [&](int64_t size) { run(s.type, kernels::AddToWide{{}, {}, size}); });
}

bool CountingDevice::offers(FastPath path, DType type) const {
  return fast_paths_.at(static_cast<size_t>(path)).allowed &&
         (path != FastPath::kAttention || (is_narrow(type) && card_.capability >= 80));
}

}  // namespace headroom
