#include "formats/event_file.h"

#include <tensorboard.pb-c.h>

#include <bit>
#include <boost/crc.hpp>
#include <chrono>
#include <deque>
#include <span>

#include "base/units.h"
#include "formats/protobuf/message.h"

namespace headroom::tensorboard {
namespace {

constexpr int32_t kStringType = 7;   // TensorFlow's number for a tensor of text.
constexpr int32_t kStartStatus = 1;  // TensorFlow's number for SessionLog.START.

template <class Number>
std::string bytes_of(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The bytes, followed by their CRC-32C, masked as TFRecord has it.
std::string with_checksum(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  const uint32_t masked = std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + 0xA282EAD8;
  return std::string(bytes) + bytes_of(masked);
}

std::optional<std::string> read_checked(io::Cursor& file, size_t bytes) {
  std::string text(bytes + sizeof(uint32_t), '\0');
  if (file.read(text.data(), std::ssize(text)) < std::ssize(text) ||
      with_checksum(text.substr(0, bytes)) != text)
    return std::nullopt;
  return text.substr(0, bytes);
}

std::string as_record(Tensorboard__Event event, int64_t step) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  event.has_wall_time = event.has_step = true;
  event.wall_time = now.count();
  event.step = step;
  const std::string bytes = protobuf::pack(event.base);
  return with_checksum(bytes_of(uint64_t{bytes.size()})) + with_checksum(bytes);
}

// The protobuf message for a Value, together with the submessages that it points to.
struct ValueMessage {
  explicit ValueMessage(const Value& value) {
    message.has_tag = true;
    message.tag = protobuf::borrow(value.tag);
    if (const float* number = std::get_if<float>(&value.content)) {
      message.has_number = true;
      message.number = *number;
      return;
    }
    text = protobuf::borrow(std::get<std::string>(value.content));
    tensor.has_type = true;
    tensor.type = kStringType;
    tensor.n_strings = 1;
    tensor.strings = &text;
    plugin.name = plugin_name.data();
    metadata.plugin = &plugin;
    message.tensor = &tensor;
    message.metadata = &metadata;
  }
  ValueMessage(const ValueMessage&) = delete;
  ValueMessage& operator=(const ValueMessage&) = delete;

  Tensorboard__Value message = TENSORBOARD__VALUE__INIT;
  Tensorboard__Tensor tensor = TENSORBOARD__TENSOR__INIT;
  Tensorboard__Metadata metadata = TENSORBOARD__METADATA__INIT;
  Tensorboard__Plugin plugin = TENSORBOARD__PLUGIN__INIT;
  ProtobufCBinaryData text{};
  std::string plugin_name = "text";
};

}  // namespace

std::string file_header() {
  std::string version = "brain.Event:2";
  Tensorboard__Event event = TENSORBOARD__EVENT__INIT;
  event.file_version = version.data();
  return as_record(event, 0);
}

std::string restart_record(int64_t step) {
  Tensorboard__SessionLog log = TENSORBOARD__SESSION_LOG__INIT;
  log.has_status = true;
  log.status = kStartStatus;
  Tensorboard__Event event = TENSORBOARD__EVENT__INIT;
  event.session_log = &log;
  return as_record(event, step);
}

std::string summary_record(int64_t step, const Values& values) {
  std::deque<ValueMessage> messages;
  std::vector<Tensorboard__Value*> list;
  for (const Value& value : values) list.push_back(&messages.emplace_back(value).message);
  Tensorboard__Summary summary = TENSORBOARD__SUMMARY__INIT;
  summary.n_values = list.size();
  summary.values = list.data();
  Tensorboard__Event event = TENSORBOARD__EVENT__INIT;
  event.summary = &summary;
  return as_record(event, step);
}

std::optional<Event> read_event(io::Cursor& file) {
  const std::optional<std::string> header = read_checked(file, sizeof(uint64_t));
  if (!header) return std::nullopt;
  const auto length = io::number_at<uint64_t>(*header, 0);
  const auto bytes = length < 16 * kMiB ? read_checked(file, length) : std::nullopt;
  if (!bytes) return std::nullopt;
  const auto message = protobuf::unpack<Tensorboard__Event>(tensorboard__event__descriptor, *bytes);
  if (!message) return std::nullopt;
  if (message->summary == nullptr) return Event{message->step};
  Values numbers;
  for (const auto* value : std::span(message->summary->values, message->summary->n_values)) {
    if (value->has_number) numbers.push_back({protobuf::to_string(value->tag), value->number});
  }
  return Event{message->step, std::move(numbers)};
}

}  // namespace headroom::tensorboard
