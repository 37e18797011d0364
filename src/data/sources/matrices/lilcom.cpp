#include "data/sources/matrices/lilcom.h"

#include <cmath>
#include <cstring>

#include "base/bad_input.h"
#include "io/unpack_limit.h"

namespace headroom::data {
namespace {

constexpr std::string_view kSignature("L\0", 2);
constexpr std::string_view kDamaged = "are truncated or damaged";
constexpr float kLargestLogEnergy = 100;  // Far above that of any recording.

// Reads lilcom's stream of integers, low bit first. The bit width changes by at most one from each
// integer to the next.
class IntegerStream {
 public:
  IntegerStream(std::string_view bytes, std::string_view name) : bytes_(bytes), name_(name) {
    width_ = static_cast<int>(take(5));
    if (width_ == 31) width_ += static_cast<int>(take(1));
    previous_width_ = width_;
  }

  int32_t next() {
    const int next_width = take_next_width();
    // If neither neighbour is wider, this integer must need its full width. Its top bit is then
    // known to be 1, and is not stored.
    const bool top_bit_is_set = width_ > 0 && previous_width_ <= width_ && next_width <= width_;
    const uint32_t folded = top_bit_is_set ? take(width_ - 1) | 1U << (width_ - 1) : take(width_);
    previous_width_ = width_;
    width_ = next_width;
    return static_cast<int32_t>(folded >> 1 ^ (0U - (folded & 1)));
  }

  bool is_in_last_byte() const { return (bit_ + 7) / 8 == bytes_.size(); }

 private:
  int take_next_width() {
    if (width_ > 0) {
      if (take(1) == 0) return width_;
      const int width = take(1) == 1 ? width_ + 1 : width_ - 1;
      if (width > 32) reject_matrix(name_, kDamaged);
      return width;
    }
    if (zeros_left_ == 0) {
      int bits = 0;
      while (take(1) == 0) {
        if (++bits > 31) reject_matrix(name_, kDamaged);
      }
      zeros_left_ = (1U << bits) + take(bits);
    }
    return --zeros_left_ == 0 ? 1 : 0;
  }

  // At most 32 bits.
  uint32_t take(int bits) {
    if (bit_ + bits > 8 * bytes_.size()) reject_matrix(name_, kDamaged);
    uint64_t word = 0;
    const size_t byte = bit_ / 8;
    if (byte + sizeof word <= bytes_.size()) {
      std::memcpy(&word, bytes_.data() + byte, sizeof word);
    } else {
      std::memcpy(&word, bytes_.data() + byte, bytes_.size() - byte);
    }
    word >>= bit_ % 8;
    bit_ += bits;
    return static_cast<uint32_t>(word & ((uint64_t{1} << bits) - 1));
  }

  std::string_view bytes_, name_;
  size_t bit_ = 0;
  int width_ = 0, previous_width_ = 0;
  uint32_t zeros_left_ = 0;
};

// The prediction residuals, and the prediction's coefficients for the value above and the value to
// the left.
struct Residuals {
  Matrix matrix;
  float above = 0, left = 0;
};

Residuals read_residuals(std::string_view bytes, std::string_view name) {
  if (!bytes.starts_with(kSignature)) reject_matrix(name, "are not in lilcom's format");
  IntegerStream integers(bytes.substr(kSignature.size()), name);
  const auto next_within = [&](int32_t limit) {
    const int32_t value = integers.next();
    if (value < -limit || value > limit) reject_matrix(name, kDamaged);
    return value;
  };
  if (next_within(16) != 2) reject_matrix(name, "are not a matrix of frames");
  const float tick = std::ldexp(1.0F, next_within(20));
  Residuals residuals;
  const int64_t rows = integers.next();
  residuals.above = static_cast<float>(next_within(256)) / 256;
  residuals.matrix.columns = integers.next();
  residuals.left = static_cast<float>(next_within(256)) / 256;

  const int64_t values = checked_values(rows, residuals.matrix.columns, name);
  if (io::exceeds_unpack_limit(values * int64_t{sizeof(float)}, std::ssize(bytes))) {
    reject(kCorruptFeatures,
           "features may unpack to {} times their size, and {} goes beyond. Copy it again.",
           io::kMaxUnpackedRatio, name);
  }
  residuals.matrix.values.resize(values);
  for (float& value : residuals.matrix.values) value = static_cast<float>(integers.next()) * tick;
  if (!integers.is_in_last_byte()) reject_matrix(name, kDamaged);
  return residuals;
}

Matrix add_predictions(const Residuals& residuals, LilcomRounding rounding) {
  Matrix matrix = residuals.matrix;
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    float* const values = matrix.values.data() + row * matrix.columns;
    float predicted = 0;
    for (int64_t column = 0; column < matrix.columns; ++column) {
      if (row > 0 && residuals.above != 0) {
        const float above = values[column - matrix.columns];
        predicted = rounding == LilcomRounding::kFused ? std::fma(above, residuals.above, predicted)
                                                       : predicted + above * residuals.above;
      }
      values[column] += predicted;
      predicted = values[column] * residuals.left;
    }
  }
  return matrix;
}

float peak_of(const Matrix& matrix) {
  float peak = 0;
  for (const float value : matrix.values) {
    if (!(std::abs(value) <= peak)) peak = std::isnan(value) ? INFINITY : std::abs(value);
  }
  return peak;
}

}  // namespace

Matrix decode_lilcom(std::string_view bytes, std::string_view name, LilcomRounding& rounding) {
  using enum LilcomRounding;
  const Residuals residuals = read_residuals(bytes, name);
  const LilcomRounding likely = rounding == kFused ? kFused : kSeparate;
  Matrix first = add_predictions(residuals, likely);
  const float first_peak = peak_of(first);
  // Check for drift even if the rounding is known, because a corpus may combine features from
  // several machines.
  if (rounding != kUnknown && first_peak < kLargestLogEnergy) return first;

  const LilcomRounding other = likely == kFused ? kSeparate : kFused;
  Matrix second = add_predictions(residuals, other);
  const float second_peak = peak_of(second);
  if (first_peak > 2 * second_peak) {
    rounding = other;
    return second;
  }
  if (second_peak > 2 * first_peak) rounding = likely;
  return first;
}

}  // namespace headroom::data
