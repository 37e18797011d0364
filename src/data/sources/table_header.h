#pragma once

#include <optional>

#include "data/sources/delimited_rows.h"
#include "data/sources/field_names.h"

namespace headroom::data {

// The row of a CSV or TSV file that names its columns.
struct TableHeader {
  // Tries each delimiter on the line. Returns nullopt unless one of them gives a cell that names
  // the audio column.
  static std::optional<TableHeader> find_in(const io::Line& line);

  Row row;
  Dialect dialect;
  FieldNames columns;
};

}  // namespace headroom::data
