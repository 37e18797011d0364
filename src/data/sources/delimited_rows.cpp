#include "data/sources/delimited_rows.h"

#include <algorithm>

#include "base/text.h"

namespace headroom::data {
namespace {

constexpr size_t kMaxLinesInRow = 64;
constexpr auto kNowhere = std::string_view::npos;

// Returns the position of the quote that closes the one at the start of `text`, or kNowhere.
size_t closing_quote(std::string_view text) {
  size_t at = text.find('"', 1);
  while (at != kNowhere && text.substr(at).starts_with(R"("")")) at = text.find('"', at + 2);
  return at;
}

std::string undoubled(std::string_view text) {
  std::string single;
  for (size_t at = 0; at < text.size(); at += text[at] == '"' ? 2 : 1) single += text[at];
  return single;
}

std::string bare_cell(std::string_view cell, Dialect::Quoting quoting) {
  cell = trim(cell);
  if (!cell.starts_with('"') || closing_quote(cell) != cell.size() - 1) return std::string(cell);
  const std::string_view inside = cell.substr(1, cell.size() - 2);
  if (quoting == Dialect::Quoting::kDoubled && inside.find('"') == kNowhere) {
    return std::string(cell);
  }
  return undoubled(trim(inside));
}

// Returns nullopt if a quote is still open at the end of the text.
std::optional<std::vector<std::string>> cells_of(std::string_view text, const Dialect& dialect) {
  std::vector<std::string> cells;
  while (true) {
    size_t end = text.find(dialect.delimiter);
    const size_t first = text.find_first_not_of(' ');
    if (dialect.quoting == Dialect::Quoting::kCsv && first != kNowhere && text[first] == '"') {
      const size_t close = closing_quote(text.substr(first));
      if (close == kNowhere) return std::nullopt;
      end = text.find(dialect.delimiter, first + close);
    }
    cells.push_back(bare_cell(text.substr(0, end), dialect.quoting));
    if (end == kNowhere) return cells;
    text.remove_prefix(end + 1);
  }
}

// Whether the cell has run on into another row, after a stray quote.
bool holds_another_row(const std::string& cell) {
  const std::string rest = ascii_lower(cell.substr(std::min(cell.find('\n'), cell.size())));
  const auto mentions = [&](const char* sign) { return rest.find(sign) != kNowhere; };
  return mentions("\t") || mentions(".wav") || mentions(".flac") || mentions(".mp3") ||
         mentions(".ogg") || mentions(".opus") || mentions(".sph");
}

}  // namespace

Row split_row(const io::Line& line, const Dialect& dialect) {
  Row row{.line = line.number};
  try {
    line.check();
    auto cells = cells_of(line.text, dialect);
    if (!cells) {
      reject("bad row", "a quote here is not closed. Close it, and double the quotes in a cell.");
    }
    row.cells = std::move(*cells);
  } catch (const BadInput& problem) {
    row.problem = problem;
  }
  return row;
}

DelimitedRows::DelimitedRows(const fs::path& path, const Dialect& dialect, int64_t after_line)
    : file_(path), dialect_(dialect) {
  while (file_.line() <= after_line && file_.next_line()) {
  }
}

std::optional<Row> DelimitedRows::next() {
  const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
  while (line_ahead(0) != nullptr) {
    Row row = take_row();
    if (row.problem || std::any_of(row.cells.begin(), row.cells.end(), is_filled)) return row;
  }
  return std::nullopt;
}

const io::Line* DelimitedRows::line_ahead(size_t index) {
  while (ahead_.size() <= index) {
    std::optional<io::Line> line = file_.next_line();
    if (!line) return nullptr;
    ahead_.push_back(std::move(*line));
  }
  return &ahead_[index];
}

Row DelimitedRows::take_row() {
  io::Line line = std::move(ahead_.front());
  ahead_.pop_front();
  Row alone = split_row(line, dialect_);
  if (dialect_.quoting == Dialect::Quoting::kDoubled || line.text.find('"') == kNowhere)
    return alone;
  const auto quoted = cells_of(line.text, {dialect_.delimiter});
  if (!quoted) return completed(std::move(line)).value_or(alone);
  return quoted->size() == dialect_.width ? split_row(line, {dialect_.delimiter}) : alone;
}

std::optional<Row> DelimitedRows::completed(io::Line whole) {
  const Dialect csv{dialect_.delimiter};
  const bool must_fit = dialect_.quoting == Dialect::Quoting::kWhereItFits;
  for (size_t more = 0; more < kMaxLinesInRow; ++more) {
    const io::Line* line = line_ahead(more);
    if (line == nullptr || line->too_long ||
        whole.text.size() + line->text.size() > io::kMaxLineBytes) {
      break;
    }
    whole.text += '\n' + line->text;
    if (line->text.find('"') == kNowhere) continue;
    const auto cells = cells_of(whole.text, csv);
    if (!cells) continue;
    if (must_fit && cells->size() != dialect_.width) break;
    if (std::any_of(cells->begin(), cells->end(), holds_another_row)) break;
    ahead_.erase(ahead_.begin(), ahead_.begin() + static_cast<int64_t>(more) + 1);
    return split_row(whole, csv);
  }
  return std::nullopt;
}

}  // namespace headroom::data
