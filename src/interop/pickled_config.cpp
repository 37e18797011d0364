#include "interop/pickled_config.h"

#include "base/error.h"

namespace headroom::interop {
namespace {

using Value = formats::Pickle::Value;

struct PickleConverter {
  const std::string& file;
  int64_t size = 0;

  nlohmann::json convert(const Value& wrapped, int depth) {
    // Values that are shared can make a small pickle expand without end.
    constexpr int kMostDepth = 32;
    constexpr int64_t kValueSize = 32, kMostSize = 64 * kMiB;
    const Value& value = *unwrapped(&wrapped);
    size += kValueSize + std::ssize(value.text);
    if (depth > kMostDepth || size > kMostSize)
      refuse("{}: its config is too large, or contains itself. Check that it is the right file.",
             file);
    if (value.kind == Value::Kind::kBool) return value.integer != 0;
    if (value.kind == Value::Kind::kInteger) return value.integer;
    if (value.kind == Value::Kind::kFloat) return value.real;
    if (value.kind == Value::Kind::kText) return value.text;
    nlohmann::json all;
    if (value.kind == Value::Kind::kList) {
      all = nlohmann::json::array();
      for (const Value* item : value.items) all.push_back(convert(*item, depth + 1));
    } else if (value.kind == Value::Kind::kDictionary) {
      all = nlohmann::json::object();
      for (const auto& [key, item] : value.entries) {
        size += std::ssize(key->text);
        all[key->text] = convert(*item, depth + 1);
      }
    }
    return all;
  }
};

}  // namespace

const Value* unwrapped(const Value* value) {
  if (value == nullptr || value->kind != Value::Kind::kObject) return value;
  if (value->state == nullptr) return value->items.size() == 1 ? value->items[0] : value;
  const Value* inner = value->state->find("_content");
  if (inner == nullptr) inner = value->state->find("_val");
  if (inner == nullptr) return value->state;
  return inner->kind == Value::Kind::kObject && inner->items.size() == 1 ? inner->items[0] : inner;
}

nlohmann::json pickled_json(const Value& value, const std::string& file) {
  return PickleConverter{file}.convert(value, 0);
}

}  // namespace headroom::interop
