#pragma once

#include <protobuf-c/protobuf-c.h>

#include <memory>
#include <string>
#include <string_view>

// Adapts protobuf-c's messages to C++ strings and smart pointers.
namespace headroom::protobuf {

// The bytes must outlive the message that they are put in.
inline ProtobufCBinaryData borrow(std::string_view bytes) {
  return {bytes.size(), reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()))};
}

inline std::string to_string(ProtobufCBinaryData bytes) {
  return {bytes.data, bytes.data + bytes.len};
}

inline std::string pack(const ProtobufCMessage& message) {
  std::string bytes(protobuf_c_message_get_packed_size(&message), '\0');
  protobuf_c_message_pack(&message, reinterpret_cast<uint8_t*>(bytes.data()));
  return bytes;
}

// Null if the bytes are not such a message.
template <class Message>
auto unpack(const ProtobufCMessageDescriptor& descriptor, std::string_view bytes) {
  const auto release = [](Message* message) {
    protobuf_c_message_free_unpacked(&message->base, nullptr);
  };
  ProtobufCMessage* message =
      protobuf_c_message_unpack(&descriptor, nullptr, bytes.size(), borrow(bytes).data);
  return std::unique_ptr<Message, decltype(release)>(reinterpret_cast<Message*>(message), release);
}

}  // namespace headroom::protobuf
