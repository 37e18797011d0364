#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/bad_input.h"
#include "io/text_file.h"

namespace headroom::data {

struct Dialect {
  enum class Quoting {
    kCsv,          // A cell in quotes may hold delimiters, line ends and doubled quotes.
    kWhereItFits,  // As in CSV if the row then has `width` cells; otherwise a quote is a character.
    // Common Voice's style: every delimiter splits, and a cell counts as quoted only if it has
    // doubled quotes inside.
    kDoubled,
  };

  char delimiter = ',';
  Quoting quoting = Quoting::kCsv;
  size_t width = 0;
};

struct Row {
  int64_t line = 0;                // The line on which the row starts.
  std::vector<std::string> cells;  // Trimmed of white space.
  std::optional<BadInput> problem;
};

// The cells of one line.
Row split_row(const io::Line& line, const Dialect& dialect);

// Streams the rows of a CSV or TSV file. A malformed row does not affect the rows after it.
class DelimitedRows {
 public:
  // Starts after the line with this number.
  DelimitedRows(const fs::path& path, const Dialect& dialect, int64_t after_line);

  // Returns nullopt at the end of the file. Skips rows whose cells are all empty.
  std::optional<Row> next();

 private:
  // Peeks at a line that has not been consumed yet. Returns null past the end of the file.
  const io::Line* line_ahead(size_t index);
  Row take_row();
  // Completes a row whose first line ends inside quotes, by consuming the following lines. Returns
  // nullopt, and consumes nothing, if they do not complete it.
  std::optional<Row> completed(io::Line whole);

  io::TextFile file_;
  Dialect dialect_;
  std::deque<io::Line> ahead_;
};

}  // namespace headroom::data
