#include "data/sources/table_header.h"

#include <algorithm>

#include "base/text.h"

namespace headroom::data {
namespace {

TableHeader header_with(const io::Line& line, char delimiter) {
  TableHeader header{.row = split_row(line, {delimiter}), .dialect = {delimiter}};
  header.columns = FieldNames(header.row.cells);
  // Tables with tabs are mostly written with no regard for quotes.
  if (delimiter == '\t' && line.text.find('"') == std::string::npos) {
    const bool is_common_voice = std::ranges::any_of(
        header.row.cells, [](const std::string& name) { return ascii_lower(name) == "sentence"; });
    header.dialect.quoting =
        is_common_voice ? Dialect::Quoting::kDoubled : Dialect::Quoting::kWhereItFits;
    header.dialect.width = header.row.cells.size();
  }
  return header;
}

}  // namespace

std::optional<TableHeader> TableHeader::find_in(const io::Line& line) {
  constexpr size_t kLongestHeader = 1 << 16;
  if (line.text.size() > kLongestHeader) return std::nullopt;
  std::optional<TableHeader> best;
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    TableHeader header = header_with(line, delimiter);
    if (header.columns[FieldNames::kPath] &&
        (!best || header.row.cells.size() > best->row.cells.size())) {
      best = std::move(header);
    }
  }
  return best;
}

}  // namespace headroom::data
