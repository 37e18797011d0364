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
    kDoubled,      // Common Voice's: every delimiter splits, and only doubled quotes show quoting.
  };

  char delimiter = ',';
  Quoting quoting = Quoting::kCsv;
  size_t width = 0;
};

struct Row {
  int64_t line = 0;                // Where it starts.
  std::vector<std::string> cells;  // Without blanks at their ends.
  std::optional<BadInput> problem;
};

// The cells of one line.
Row split_row(const io::Line& line, const Dialect& dialect);

// Streams the rows of a CSV or TSV file. A broken row does not take the next ones with it.
class DelimitedRows {
 public:
  // Starts after the line with this number.
  DelimitedRows(const fs::path& path, const Dialect& dialect, int64_t after_line);

  // Nothing at the end. Skips rows whose cells are all empty.
  std::optional<Row> next();

 private:
  // Null past the end.
  const io::Line* line_ahead(size_t index);
  Row take_row();
  // Takes the further lines of a row that ends within quotes, if it can be completed.
  std::optional<Row> completed(io::Line whole);

  io::TextFile file_;
  Dialect dialect_;
  std::deque<io::Line> ahead_;
};

}  // namespace headroom::data
