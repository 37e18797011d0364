#include "data/sources/matrices/npy.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace headroom::data {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr int64_t kLargestHeader = 1 << 16;

// What follows a key in the header, which is a Python dictionary.
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
}

float from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                     : exponent == 0
                         ? std::ldexp(static_cast<float>(fraction), -24)
                         : std::ldexp(static_cast<float>(fraction + 1024), exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

}  // namespace

bool is_npy(const io::ByteRange& bytes) { return bytes.read(0, kSignature.size()) == kSignature; }

Matrix read_npy(const io::ByteRange& bytes) {
  if (!is_npy(bytes)) reject_matrix(bytes.name(), "are not in NumPy's format");
  const std::string head = bytes.read(0, 12);
  const bool is_version_1 = io::number_at<uint8_t>(head, 6) == 1;
  const int64_t header_start = is_version_1 ? 10 : 12;
  const int64_t header_bytes =
      is_version_1 ? io::number_at<uint16_t>(head, 8) : io::number_at<uint32_t>(head, 8);
  const std::string header = bytes.read(header_start, std::min(header_bytes, kLargestHeader));

  const std::string_view type = after_key(header, "'descr'").substr(0, 5);
  if (type != "'<f2'" && type != "'<f4'" && type != "'<f8'") {
    reject_matrix(bytes.name(), "are not little-endian floating-point numbers");
  }
  std::string_view shape = after_key(header, "'shape'");
  shape = shape.substr(0, shape.find(')'));
  if (!shape.starts_with('(') || std::count(shape.begin(), shape.end(), ',') != 1) {
    reject_matrix(bytes.name(), "are not a matrix of frames");
  }
  const int64_t rows = leading_integer(shape.substr(1));
  Matrix matrix{.columns = leading_integer(trim(shape.substr(shape.find(',') + 1)))};
  const int64_t values = checked_values(rows, matrix.columns, bytes.name());
  const int width = type[3] - '0';
  const std::string data = bytes.read(header_start + header_bytes, values * width);
  if (std::ssize(data) < values * width) reject_matrix(bytes.name(), "are truncated");

  const bool by_column = after_key(header, "'fortran_order'").starts_with("True");
  matrix.values.resize(values);
  for (int64_t i = 0; i < values; ++i) {
    matrix.values[by_column ? i % rows * matrix.columns + i / rows : i] =
        width == 4   ? io::number_at<float>(data, 4 * i)
        : width == 2 ? from_half(io::number_at<uint16_t>(data, 2 * i))
                     : static_cast<float>(io::number_at<double>(data, 8 * i));
  }
  return matrix;
}

}  // namespace headroom::data
