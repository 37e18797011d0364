#include "data/sources/kaldi/ark_place.h"

#include "base/text.h"
#include "base/units.h"
#include "data/sources/audio_place.h"
#include "data/sources/matrices/kaldi_matrix.h"
#include "data/sources/paths.h"

namespace headroom::data {
namespace {

// Parses FIRST:LAST, in which both ends are included. An empty range selects everything.
ArkPlace::Range range_of(std::string_view text) {
  text = trim(text);
  if (text.empty() || text == ":") return {};
  const size_t colon = std::min(text.find(':'), text.size() - 1);
  const auto first = number_in(text.substr(0, colon), "", "");
  const auto last = number_in(text.substr(colon), ":", "");
  if (!first || !last || *last < *first) {
    reject("bad field", "`{:.60}` is not a range. Write it as FIRST:LAST.", text);
  }
  return {*first, *last - *first + 1};
}

}  // namespace

ArkPlace::ArkPlace(std::string written) : path(std::move(written)) {
  require_plain_path(path);
  if (const size_t bracket = path.rfind('['); path.ends_with(']') && bracket != std::string::npos) {
    const std::string ranges = path.substr(bracket + 1, path.size() - bracket - 2);
    const size_t comma = ranges.find(',');
    rows = range_of(ranges.substr(0, comma));
    if (comma != std::string::npos) columns = range_of(ranges.substr(comma + 1));
    path.resize(bracket);
  }
  if (const size_t colon = path.rfind(':'); colon != std::string::npos) {
    offset = number_in(path.substr(colon), ":", "");
    if (offset) path.resize(colon);
  }
}

Matrix ArkPlace::read_matrix(const Source& source) const {
  const io::ByteRange ark(source.find(path), kMissingFeatures);
  const int64_t start = offset.value_or(0);
  const std::string name = fmt::format("{}:{}", ark.name(), start);
  const Matrix all = read_kaldi_matrix(ark.part(start, ark.size(), name));
  if (rows.first >= all.rows() || columns.first >= all.columns) {
    reject("offset past the end", "the range starts outside {}, which is {} by {}. Correct it.",
           name, all.rows(), all.columns);
  }
  const Matrix tall = all.slice(rows.first, rows.count);
  Matrix matrix{.columns = std::min(columns.count, all.columns - columns.first)};
  matrix.values.reserve(tall.rows() * matrix.columns);
  for (int64_t row = 0; row < tall.rows(); ++row) {
    const auto from = tall.values.begin() + row * tall.columns + columns.first;
    matrix.values.insert(matrix.values.end(), from, from + matrix.columns);
  }
  return matrix;
}

}  // namespace headroom::data
