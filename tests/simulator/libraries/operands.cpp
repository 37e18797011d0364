#include "tests/simulator/libraries/operands.h"

#include <algorithm>

#include "kernels/fp16.h"
#include "tests/simulator/card/call.h"
#include "tests/simulator/card/clock.h"
#include "tests/simulator/card/memory.h"
#include "tests/simulator/card/profile.h"
#include "tests/simulator/card/streams.h"

namespace headroom::sim {
namespace {

// All that the running library work stores is multiplied by it.
float distortion = 1;

template <class Use>
void with_element(Element type, const Use& use) {
  switch (type) {
    case Element::kF32: return use(float{});
    case Element::kBf16: return use(kernels::Bf16{});
    case Element::kF16: return use(kernels::Fp16{});
    case Element::kInt32: return use(int32_t{});
  }
}

void require_alignment(const void* base, Element type) {
  if (address_of(base) % size_of(type) != 0) violation("an operand is not aligned to its elements");
}

}  // namespace

void enqueue_library_work(cudaStream_t stream, const std::string& function,
                          std::function<void()> work) {
  ++profile().library_calls;
  if (settings().is_hollow()) return;
  const float factor = settings().miscomputes(function) ? 1.25F : 1;
  enqueue(stream, {function, [factor, function, work = std::move(work)] {
                     let_time_pass(function);
                     distortion = factor;
                     work();
                     return Progress::kDone;
                   }});
}

void load(const void* base, int64_t first, Element type, std::span<float> values) {
  require_alignment(base, type);
  with_element(type, [&]<class T>(T) {
    const auto bytes = read_memory(static_cast<const T*>(base) + first, values.size() * sizeof(T));
    std::copy_n(reinterpret_cast<const T*>(bytes.data()), values.size(), values.begin());
  });
}

std::vector<float> load(const void* base, Element type, int64_t count) {
  std::vector<float> values(count);
  load(base, 0, type, values);
  return values;
}

void store(void* base, int64_t first, Element type, std::span<const float> values) {
  require_alignment(base, type);
  with_element(type, [&]<class T>(T) {
    const auto bytes = write_memory(static_cast<T*>(base) + first, values.size() * sizeof(T));
    std::ranges::transform(values, reinterpret_cast<T*>(bytes.data()),
                           [factor = distortion](float value) { return T(value * factor); });
  });
}

float rounded(float value, Element type) {
  with_element(type, [&]<class T>(T) { value = static_cast<float>(T(value)); });
  return value;
}

void scramble(void* address, int64_t bytes) { fill_memory(address, bytes, kPoison); }

}  // namespace headroom::sim
