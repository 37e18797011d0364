#include <bit>
#include <cfenv>
#include <cmath>

#include "kernels/fp16.h"
#include "tests/simulator/ptx/instructions/families.h"
#include "tests/simulator/ptx/lanewise.h"

namespace headroom::sim::ptx {
namespace {

float flushed(float x) { return std::abs(x) < 0x1p-126F ? std::copysign(0.0F, x) : x; }

// Within the 2 ulp that ex2.approx promises. libm's would keep the loop from vectorising.
[[gnu::always_inline]] inline float power_of_two(float x) {
  const float bounded = x > 129 ? 129 : x < -152 ? -152 : std::isnan(x) ? 0 : x;
  const float whole = std::rint(bounded);
  const float r = (bounded - whole) * 0.693147181F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1.0F / 6 +
                                    r * (1.0F / 24 + r * (1.0F / 120 +
                                                          r * (1.0F / 720 + r * (1.0F / 5040)))))));
  // In two steps, since the whole power may be beyond a normal float.
  const auto power = [](int exponent) { return std::bit_cast<float>((exponent + 127) << 23); };
  const int half = static_cast<int>(whole) / 2;
  const float result = series * power(half) * power(static_cast<int>(whole) - half);
  return std::isnan(x) ? x : result;
}

template <class Function>
bool emit_approximation(Builder& b, Function /*function*/) {
  if (!b.take("ftz")) return emitted(b, Function{});
  return emitted(b, [](float x) { return flushed(Function{}(flushed(x))); });
}

// They are as exact here as the host can make them; a card's err by an ulp or two more.
bool decode_approximation(Builder& b) {
  const std::string_view opcode = b.opcode();
  if (opcode == "ex2") return emit_approximation(b, [](float x) { return power_of_two(x); });
  if (opcode == "lg2") return emit_approximation(b, [](float x) { return std::log2(x); });
  if (opcode == "rcp") return emit_approximation(b, [](float x) { return 1 / x; });
  if (opcode == "rsqrt") return emit_approximation(b, [](float x) { return 1 / std::sqrt(x); });
  // It multiplies by the reciprocal, which is 0 for the largest divisors.
  return opcode == "div" && emitted(b, [](float x, float y) { return x * flushed(1 / y); });
}

// It has only the upper half of a double.
bool decode_rough_reciprocal(Builder& b) {
  return b.opcode() == "rcp" && b.take("ftz") &&
         emitted(b, [](double x) { return std::bit_cast<uint64_t>(1 / x) & 0xFFFFFFFF00000000; });
}

// Where no rounding is named, ptxas may yet fuse a product with a sum.
template <class T>
bool decode_operation(Builder& b) {
  const std::string_view opcode = b.opcode();
  if (opcode == "add") return emitted(b, [](T x, T y) { return x + y; });
  if (opcode == "sub") return emitted(b, [](T x, T y) { return x - y; });
  if (opcode == "mul") return emitted(b, [](T x, T y) { return x * y; });
  if (opcode == "div") return emitted(b, [](T x, T y) { return x / y; });
  if (opcode == "fma") return emitted(b, [](T x, T y, T z) { return std::fma(x, y, z); });
  if (opcode == "rcp") return emitted(b, [](T x) { return 1 / x; });
  if (opcode == "sqrt") return emitted(b, [](T x) { return std::sqrt(x); });
  if (opcode == "neg") return emitted(b, [](T x) { return -x; });
  if (opcode == "abs") return emitted(b, [](T x) { return std::abs(x); });
  // These two prefer a number to NaN.
  if (opcode == "min") return emitted(b, [](T x, T y) { return y < x || std::isnan(x) ? y : x; });
  if (opcode == "max") return emitted(b, [](T x, T y) { return y > x || std::isnan(x) ? y : x; });
  return opcode == "copysign" && emitted(b, [](T sign, T x) { return std::copysign(x, sign); });
}

void emit_rounding_mode(Builder& b, int mode) {
  const auto run = [](Warp&, const Instruction& i, Mask) {
    std::fesetround(static_cast<int>(i.immediate));
  };
  b.emit({.run = run, .immediate = mode});
}

// It rounds to float first, so on rare ties its last bit is not a card's.
template <class Half>
bool decode_paired_fma(Builder& b) {
  return emitted(b, [](uint32_t x, uint32_t y, uint32_t z) {
    const auto half = [&](int shift) -> uint32_t {
      const auto of = [shift](uint32_t pair) -> float {
        return std::bit_cast<Half>(static_cast<uint16_t>(pair >> shift));
      };
      return std::bit_cast<uint16_t>(Half(std::fma(of(x), of(y), of(z))));
    };
    return half(16) << 16 | half(0);
  });
}

// The host's own rounding mode is changed for the one instruction.
template <class T>
bool decode_exact(Builder& b) {
  b.take("rn");
  const int mode = b.take("rz")   ? FE_TOWARDZERO
                   : b.take("rm") ? FE_DOWNWARD
                   : b.take("rp") ? FE_UPWARD
                                  : FE_TONEAREST;
  if (mode != FE_TONEAREST) emit_rounding_mode(b, mode);
  const bool known = decode_operation<T>(b);
  if (mode != FE_TONEAREST) emit_rounding_mode(b, FE_TONEAREST);
  return known;
}

}  // namespace

bool decode_float(Builder& b) {
  const std::optional<Type> type = b.next_type();
  if (type && type->is_pair && b.opcode() == "fma" && b.take("rn"))
    return b.take_type().kind == Type::kBrainFloat ? decode_paired_fma<kernels::Bf16>(b)
                                                   : decode_paired_fma<kernels::Fp16>(b);
  if (type != Type{Type::kFloat, 4} && type != Type{Type::kFloat, 8}) return false;
  const bool is_single = type == Type{Type::kFloat, 4};
  const bool known = b.take("approx")
                         ? (is_single ? decode_approximation(b) : decode_rough_reciprocal(b))
                         : (is_single ? decode_exact<float>(b) : decode_exact<double>(b));
  if (known) b.take_type();
  return known;
}

}  // namespace headroom::sim::ptx
