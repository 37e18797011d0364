#include "report/alignment.h"

#include <algorithm>

namespace headroom::report {

std::vector<WordPair> align(const std::vector<std::string>& reference,
                            const std::vector<std::string>& hypothesis) {
  const size_t rows = reference.size();
  const size_t columns = hypothesis.size();
  // The errors in what follows the first i words of one, and the first j of the other.
  std::vector<std::vector<int>> errors(rows + 1, std::vector<int>(columns + 1));
  const auto if_paired = [&](size_t i, size_t j) {
    return errors[i + 1][j + 1] + (reference[i] != hypothesis[j] ? 1 : 0);
  };
  for (size_t i = rows + 1; i-- > 0;) {
    for (size_t j = columns + 1; j-- > 0;) {
      errors[i][j] = i == rows || j == columns
                         ? static_cast<int>(rows - i + columns - j)
                         : std::min({if_paired(i, j), errors[i + 1][j] + 1, errors[i][j + 1] + 1});
    }
  }
  std::vector<WordPair> pairs;
  for (size_t i = 0, j = 0; i < rows || j < columns;) {
    if (i < rows && j < columns && errors[i][j] == if_paired(i, j)) {
      pairs.push_back({reference[i++], hypothesis[j++]});
    } else if (i < rows && errors[i][j] == errors[i + 1][j] + 1) {
      pairs.push_back({reference[i++], ""});
    } else {
      pairs.push_back({"", hypothesis[j++]});
    }
  }
  return pairs;
}

}  // namespace headroom::report
