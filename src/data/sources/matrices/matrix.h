#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace headroom::data {

inline constexpr const char* kMissingFeatures = "missing features";  // BadInputs' reasons.
inline constexpr const char* kCorruptFeatures = "corrupt features";
inline constexpr int64_t kMaxMatrixValues = int64_t{1} << 28;  // Nine hours of 80 mel bins.

// Features as another toolkit stored them, a row for each frame.
struct Matrix {
  std::vector<float> values;
  int64_t columns = 0;

  int64_t rows() const { return columns == 0 ? 0 : std::ssize(values) / columns; }
  // Returns up to `count` rows, starting at row `first`.
  Matrix slice(int64_t first, int64_t count) const;
};

// Returns rows × columns. Rejects a shape that is empty or over the limit; `name` is for the
// message.
int64_t checked_values(int64_t rows, int64_t columns, std::string_view name);

[[noreturn]] void reject_matrix(std::string_view name, std::string_view flaw);

}  // namespace headroom::data
