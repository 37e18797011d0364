#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The wire format, for the few messages whose makers install no header. Linking libprotobuf
// is no way out: SentencePiece exports its own copy of that library's symbols.
namespace headroom::protobuf {

inline std::string varint(size_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
inline std::string number_field(size_t field, size_t value) {
  return varint(field << 3) + varint(value);
}
inline std::string bytes_field(size_t field, std::string_view bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + std::string(bytes);
}
template <class Number>
std::string fixed(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}
inline std::string float_field(size_t field, float value) {
  return varint(field << 3 | 5) + fixed(value);
}
inline std::string double_field(size_t field, double value) {
  return varint(field << 3 | 1) + fixed(value);
}

struct Field {
  size_t field = 0;
  uint64_t number = 0;
  std::string_view bytes;  // Also a float's.
};

// Of a message that is known to be whole.
inline std::vector<Field> fields_of(std::string_view message) {
  const auto take = [&](size_t count) {
    const std::string_view taken = message.substr(0, count);
    message.remove_prefix(taken.size());
    return taken;
  };
  const auto take_number = [&] {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !message.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1).front());
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  std::vector<Field> fields;
  while (!message.empty()) {
    const uint64_t tag = take_number(), wire_type = tag & 7;
    Field& field = fields.emplace_back(Field{tag >> 3});
    if (wire_type == 0) field.number = take_number();
    if (wire_type == 2) field.bytes = take(take_number());
    if (wire_type == 1 || wire_type == 5) field.bytes = take(wire_type == 1 ? 8 : 4);
  }
  return fields;
}

}  // namespace headroom::protobuf
