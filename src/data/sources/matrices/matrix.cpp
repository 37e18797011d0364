#include "data/sources/matrices/matrix.h"

#include <algorithm>

#include "base/bad_input.h"

namespace headroom::data {

Matrix Matrix::slice(int64_t first, int64_t count) const {
  first = std::clamp<int64_t>(first, 0, rows());
  count = std::clamp<int64_t>(count, 0, rows() - first);
  return {{values.begin() + first * columns, values.begin() + (first + count) * columns}, columns};
}

int64_t checked_values(int64_t rows, int64_t columns, std::string_view name) {
  if (rows <= 0 || columns <= 0) reject_matrix(name, "are empty");
  if (rows > kMaxMatrixValues / columns) {
    reject(kCorruptFeatures,
           "a matrix may have {} values, and {} claims {} by {}. Copy it again, or compute the "
           "features of shorter spans.",
           kMaxMatrixValues, name, rows, columns);
  }
  return rows * columns;
}

void reject_matrix(std::string_view name, std::string_view flaw) {
  reject(kCorruptFeatures, "the features in {} {}. Copy or compute them again.", name, flaw);
}

}  // namespace headroom::data
