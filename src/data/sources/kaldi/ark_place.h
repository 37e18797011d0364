#pragma once

#include <optional>
#include <string>

#include "data/sources/matrices/matrix.h"
#include "data/sources/source.h"

namespace headroom::data {

// The location of an object in a Kaldi ark, as an scp file gives it after the id: a path, then
// optionally `:OFFSET`, then optionally `[ROW:ROW,COLUMN:COLUMN]`.
struct ArkPlace {
  struct Range {
    int64_t first = 0, count = INT64_MAX;
  };

  // Throws a BadInput for a malformed location.
  explicit ArkPlace(std::string written);

  Matrix read_matrix(const Source& source) const;

  std::string path;
  std::optional<int64_t> offset;
  Range rows, columns;
};

}  // namespace headroom::data
