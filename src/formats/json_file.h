#pragma once

#include "base/error.h"
#include "base/units.h"
#include "formats/json.h"
#include "io/files.h"

namespace headroom {

using Json = nlohmann::ordered_json;

// Text that is not valid UTF-8, such as some paths, is written with U+FFFD.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <class AnyJson = Json>
void write_json(const fs::path& path, const AnyJson& contents) {
  write_file(path, contents.dump(2) + "\n");
}

// Calls `use` with the file's JSON. Bad syntax, and a field that `use` finds missing or of the
// wrong type, are refused with the file's name.
template <class Use>
auto with_json_file(const fs::path& path, std::string_view what, const Use& use) {
  const std::string text = read_file(path, what, 64 * kMiB);
  try {
    return use(nlohmann::json::parse(text));
  } catch (const nlohmann::json::exception& error) {
    refuse("{}: cannot use {}: {}. Restore the file from its source.", path.string(), what,
           error.what());
  }
}

}  // namespace headroom
