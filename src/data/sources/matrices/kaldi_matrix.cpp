#include "data/sources/matrices/kaldi_matrix.h"

#include <array>
#include <charconv>

#include "io/cursor.h"

namespace headroom::data {
namespace {

constexpr std::string_view kBinaryMark("\0B", 2);
constexpr std::string_view kNoMatrix = "are not a Kaldi matrix; the scp may be older than the ark";

std::string read_exactly(const io::ByteRange& bytes, int64_t start, int64_t count) {
  if (count > bytes.size() - start) reject_matrix(bytes.name(), "are truncated");
  return bytes.read(start, count);
}

template <class Number>
Matrix read_plain(const io::ByteRange& bytes) {
  constexpr int64_t kHeaderBytes = 10;  // Two int32 values, each preceded by a size byte.
  const std::string header = read_exactly(bytes, 0, kHeaderBytes);
  if (header[0] != 4 || header[5] != 4) reject_matrix(bytes.name(), kNoMatrix);
  Matrix matrix{.columns = io::number_at<int32_t>(header, 6)};
  const int64_t values =
      checked_values(io::number_at<int32_t>(header, 1), matrix.columns, bytes.name());
  const std::string data = read_exactly(bytes, kHeaderBytes, values * int64_t{sizeof(Number)});
  matrix.values.resize(values);
  for (int64_t i = 0; i < values; ++i) {
    matrix.values[i] = static_cast<float>(io::number_at<Number>(data, i * sizeof(Number)));
  }
  return matrix;
}

// Kaldi's compressed matrix, whose values are quantised to integers over a range that its header
// gives.
class Compressed {
 public:
  explicit Compressed(const io::ByteRange& bytes) : bytes_(bytes) {
    const std::string header = read_exactly(bytes, 0, kHeaderBytes);
    lowest_ = io::number_at<float>(header, 0);
    range_ = io::number_at<float>(header, 4);
    rows_ = io::number_at<int32_t>(header, 8);
    columns_ = io::number_at<int32_t>(header, 12);
    values_ = checked_values(rows_, columns_, bytes.name());
  }

  template <class Integer>
  Matrix read_uniform() const {
    const std::string data = read_exactly(bytes_, kHeaderBytes, values_ * int64_t{sizeof(Integer)});
    Matrix matrix{std::vector<float>(values_), columns_};
    for (int64_t i = 0; i < values_; ++i) matrix.values[i] = point<Integer>(data, i);
    return matrix;
  }

  // Each column stores its minimum, its 25th and 75th percentiles, and its maximum. A value is one
  // byte, interpolated linearly between two of those points.
  Matrix read_by_column() const {
    constexpr std::array<int, 4> kKnots = {0, 64, 192, 255};
    const std::string data = read_exactly(bytes_, kHeaderBytes, 8 * columns_ + values_);
    Matrix matrix{std::vector<float>(values_), columns_};
    for (int64_t column = 0; column < columns_; ++column) {
      std::array<float, 4> knots{};
      for (int k = 0; k < 4; ++k) knots[k] = point<uint16_t>(data, 4 * column + k);
      for (int64_t row = 0; row < rows_; ++row) {
        const int byte = static_cast<uint8_t>(data[8 * columns_ + column * rows_ + row]);
        const int k = byte <= kKnots[1] ? 0 : byte <= kKnots[2] ? 1 : 2;
        matrix.values[row * columns_ + column] =
            knots[k] + (knots[k + 1] - knots[k]) * static_cast<float>(byte - kKnots[k]) /
                           static_cast<float>(kKnots[k + 1] - kKnots[k]);
      }
    }
    return matrix;
  }

 private:
  static constexpr int64_t kHeaderBytes = 16;

  template <class Integer>
  float point(std::string_view data, int64_t index) const {
    constexpr float kStep = 1.0F / static_cast<Integer>(-1);
    return lowest_ + range_ * kStep * io::number_at<Integer>(data, index * sizeof(Integer));
  }

  const io::ByteRange& bytes_;
  float lowest_, range_;
  int64_t rows_, columns_, values_;
};

// The text form is "[", then a line for each row, then "]".
Matrix read_text(const io::ByteRange& bytes) {
  constexpr size_t kLongestNumber = 64;
  io::Cursor cursor(bytes);
  char byte = ' ';
  const auto advance = [&] {
    if (cursor.read(&byte, 1) != 1) reject_matrix(bytes.name(), "are truncated");
  };
  while (byte == ' ') advance();
  if (byte != '[') reject_matrix(bytes.name(), kNoMatrix);

  Matrix matrix;
  int64_t rows = 0, in_row = 0;
  std::string word;
  while (byte != ']') {
    advance();
    if (std::string_view(" \t\r\n]").find(byte) == std::string_view::npos) {
      word += byte;
      if (word.size() > kLongestNumber) reject_matrix(bytes.name(), kNoMatrix);
      continue;
    }
    if (!word.empty()) {
      double value = 0;
      const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
      if (error != std::errc() || *end != '\0') reject_matrix(bytes.name(), kNoMatrix);
      checked_values(rows + 1, ++in_row, bytes.name());
      matrix.values.push_back(static_cast<float>(value));
      word.clear();
    }
    if ((byte == '\n' || byte == ']') && in_row > 0) {
      if (rows++ == 0) matrix.columns = in_row;
      if (in_row != matrix.columns) reject_matrix(bytes.name(), "have rows of unequal length");
      in_row = 0;
    }
  }
  checked_values(rows, matrix.columns, bytes.name());
  return matrix;
}

}  // namespace

Matrix read_kaldi_matrix(const io::ByteRange& bytes) {
  const std::string head = bytes.read(0, 6);
  if (!head.starts_with(kBinaryMark)) return read_text(bytes);
  const std::string token = head.substr(2, head.find(' ') - 2);
  const io::ByteRange rest = bytes.from(std::ssize(token) + 3);
  if (token == "FM") return read_plain<float>(rest);
  if (token == "DM") return read_plain<double>(rest);
  if (token == "CM") return Compressed(rest).read_by_column();
  if (token == "CM2") return Compressed(rest).read_uniform<uint16_t>();
  if (token == "CM3") return Compressed(rest).read_uniform<uint8_t>();
  reject_matrix(bytes.name(), kNoMatrix);
}

}  // namespace headroom::data
