#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "io/cursor.h"

// TensorBoard's event files, which are protobuf messages in TFRecord's framing.
namespace headroom::tensorboard {

struct Value {
  std::string tag;
  std::variant<float, std::string> content;  // TensorBoard renders a string as Markdown.
};
using Values = std::vector<Value>;

// Each of these gives one whole record, stamped with the present time.
std::string file_header();
// This tells a TensorBoard that is running to forget what it has read from this step on.
std::string restart_record(int64_t step);
std::string summary_record(int64_t step, const Values& values);

struct Event {
  int64_t step;
  std::optional<Values> values;  // Set only for a summary, and without its text values.
};
// Returns nullopt at the end of the file, or at a record that is incomplete or damaged.
std::optional<Event> read_event(io::Cursor& file);

}  // namespace headroom::tensorboard
