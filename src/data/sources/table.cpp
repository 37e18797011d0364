#include "data/sources/table.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "data/sources/paths.h"
#include "data/sources/record.h"
#include "data/sources/source_context.h"
#include "formats/json_file.h"

namespace headroom::data {
namespace {

using enum FieldNames::Role;

// Whether `mark` could be either a decimal mark or a thousands separator, as in 1,234.
bool is_ambiguous(std::string_view number, char mark) {
  const size_t at = number.find(mark);
  return at >= 1 && at <= 3 && number.size() == at + 4 && number[0] != '0' &&
         number.find_first_of(",.") == number.find_last_of(",.");
}

// Returns the number's decimal mark if it is unambiguous, and 0 otherwise.
char decimal_mark_of(std::string_view number) {
  const size_t last = number.find_last_of(",.");
  if (last == std::string_view::npos) return 0;
  const char mark = number[last];
  return number.find(mark) == last && !is_ambiguous(number, mark) ? mark : '\0';
}

// Parses a number with the given decimal mark. Returns nullopt unless every thousands separator
// comes before that mark and is followed by exactly three digits.
std::optional<double> parse_with_mark(std::string number, char decimal) {
  const char grouping = decimal == ',' ? '.' : ',';
  for (size_t at = 0; (at = number.find(grouping)) != std::string::npos; number.erase(at, 1)) {
    const size_t end = std::min(number.find_first_not_of("0123456789", at + 1), number.size());
    if (end != at + 4 || at > number.find(decimal)) return std::nullopt;
  }
  std::replace(number.begin(), number.end(), ',', '.');
  return parse_number(number);
}

class Table : public Source {
 public:
  Table(const fs::path& path, TableHeader header, std::shared_ptr<SourceContext> context)
      : Source(path, std::move(context)), header_(std::move(header)) {
    check_header();
    study_first_rows();
    if (const fs::path clips = folder_of(path) / "clips"; is_folder(clips)) folders_ = {clips};
    folders_.insert(folders_.end(), {folder_of(path), fs::current_path()});
  }

  void list(const Visit& visit) const override {
    for (DelimitedRows rows = open_rows(); const auto row = rows.next();) {
      if (row->cells == header_.row.cells) continue;  // Concatenated tables repeat the header.
      visit(described(path(), row->line, [&](Entry& entry) { describe(*row, entry); }));
    }
  }

  std::vector<fs::path> search_folders() const override { return folders_; }

 protected:
  std::string transcript_advice() const override { return "Add a column called `text`."; }

 private:
  DelimitedRows open_rows() const { return {path(), header_.dialect, header_.row.line}; }
  const std::string& name_of(const FieldNames::Field& column) const {
    return header_.row.cells[column.index];
  }

  void check_header() const {
    for (const auto& column : header_.columns.fields) {
      if (!column || !column->is_repeated) continue;
      refuse("{}:{}: two columns are called `{}`. Rename the one that should not be read.",
             path().string(), header_.row.line, name_of(*column));
    }
    const bool needs_text = context().options.transcripts == SourceOptions::Transcripts::kUsed;
    if (!needs_text || header_.columns[kText] || header_.columns.others.empty()) return;
    refuse(
        "{}:{}: none of the columns {:.300} is known to hold transcripts. Call that one `text`, or "
        "add an empty one of that name.",
        path().string(), header_.row.line, join(header_.columns.others, ", "));
  }

  void study_first_rows() {
    RepeatedFiles repeats;
    DelimitedRows rows = open_rows();
    most_cells_ = header_.row.cells.size();
    for (int count = 0; count < RepeatedFiles::kRecordsStudied; ++count) {
      const std::optional<Row> row = rows.next();
      if (!row) break;
      // Some programs end every data row with a delimiter, but not the header.
      if (count == 0) most_cells_ = std::max(most_cells_, row->cells.size());
      repeats.add(cell(*row, kPath));
      for (const auto role : {kStart, kEnd, kDuration}) {
        if (decimal_mark_ == 0) decimal_mark_ = decimal_mark_of(cell(*row, role));
      }
    }
    files_repeat_ = repeats.found();
  }

  std::string cell(const Row& row, FieldNames::Role role) const {
    const auto& column = header_.columns[role];
    return column && column->index < row.cells.size() ? row.cells[column->index] : "";
  }

  std::optional<double> time(const Row& row, FieldNames::Role role) const {
    const auto& column = header_.columns[role];
    const std::string number = cell(row, role);
    if (!column || number.empty()) return std::nullopt;
    char mark = decimal_mark_of(number);
    if (mark == 0) mark = decimal_mark_;
    // Semicolons are what spreadsheets write where the comma is the decimal mark.
    if (mark == 0 && is_ambiguous(number, ',')) {
      if (header_.dialect.delimiter != ';') {
        reject("bad field", "`{}` is {}, which could be read two ways. Write it with a point.",
               name_of(*column), number);
      }
      mark = ',';
    }
    const auto value = parse_with_mark(number, mark == 0 ? '.' : mark);
    if (!value || *value < 0) {
      reject("bad field", "`{}` is {:.60}. Make it a number, 0 or more, such as 1.5.",
             name_of(*column), number);
    }
    return value;
  }

  void check_width(const Row& row) const {
    const size_t width = header_.row.cells.size(), cells = row.cells.size();
    const auto is_filled = [](const std::string& text) { return !text.empty(); };
    if (cells > most_cells_ ||
        (cells > width && std::any_of(row.cells.begin() + width, row.cells.end(), is_filled))) {
      reject("bad row", "this row has {} cells, and the header {}. Quote a cell that holds `{}`.",
             cells, width,
             header_.dialect.delimiter == '\t' ? "\\t" : std::string{header_.dialect.delimiter});
    }
    for (const auto role : {kPath, kText}) {
      if (const auto& column = header_.columns[role]; column && column->index >= cells) {
        reject("bad row", "this row ends before the column `{}`. Complete it.", name_of(*column));
      }
    }
  }

  // A cell becomes a number only if that is written the same, so 007 stays text.
  std::string record_of(const Row& row) const {
    Json record = Json::object();
    for (size_t i = 0; i < std::min(row.cells.size(), header_.row.cells.size()); ++i) {
      const Json number = Json::parse(row.cells[i], nullptr, false);
      record.emplace(header_.row.cells[i], number.is_number() && number.dump() == row.cells[i]
                                               ? number
                                               : Json(row.cells[i]));
    }
    return to_text(record);
  }

  void describe(const Row& row, Entry& entry) const {
    if (row.problem) throw *row.problem;
    check_width(row);
    describe_channel(row, entry.audio);
    if (context().options.keeps_records) entry.record = record_of(row);
    entry.id = cell(row, kId);
    entry.text = cell(row, kText);
    entry.lacks_text = !header_.columns[kText];
    if (const auto& column = header_.columns.language; column && *column < row.cells.size())
      entry.language = row.cells[*column];
    std::string written = cell(row, kPath);
    // Early releases of Common Voice leave the extension out.
    if (!written.empty() && !fs::path(written).has_extension() && !can_find(written))
      written += ".mp3";
    const UtteranceRecord record{
        header_.columns,
        [&](size_t index) { return index < row.cells.size() ? row.cells[index] : ""; },
        [&](FieldNames::Role role) { return time(row, role); }};
    describe_audio(*this, record, written, files_repeat_, entry);
  }

  void describe_channel(const Row& row, AudioSpan& span) const {
    if (const std::string channel = cell(row, kChannel); !channel.empty() && channel != "average") {
      const double number = parse_number(channel).value_or(-1);
      if (number < 0 || number > INT16_MAX || number != std::floor(number)) {
        reject("bad field", "the channel is {:.60}. Give its number, counting from 0.", channel);
      }
      span.channel = static_cast<int>(number);
    }
  }

  TableHeader header_;
  std::vector<fs::path> folders_;
  size_t most_cells_ = 0;
  bool files_repeat_ = false;
  char decimal_mark_ = 0;  // The first unambiguous decimal mark among the times, or 0.
};

}  // namespace

std::unique_ptr<Source> open_table(const fs::path& path, TableHeader header,
                                   std::shared_ptr<SourceContext> context) {
  return std::make_unique<Table>(path, std::move(header), std::move(context));
}

}  // namespace headroom::data
