#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.h"
#include "io/byte_range.h"

namespace headroom::formats {

// A model of a billion parameters takes some 200 KiB and 60,000 instructions.
inline constexpr int64_t kMaxPickleBytes = 256 * kMiB;
inline constexpr int64_t kMaxPickleInstructions = 2'000'000;

// The data of a Python pickle of protocol 2 to 5. Where Python would import a name and call it,
// this only notes the name and the arguments, so no file can make it do anything.
class Pickle {
 public:
  // Values may be shared, and may contain themselves.
  struct Value {
    enum class Kind { kNone, kBool, kInteger, kFloat, kText, kList, kDictionary, kName, kObject };

    Kind kind = Kind::kNone;
    int64_t integer = 0;  // Also of a bool.
    double real = 0;
    // Of a text; the bytes of a bytes object, or of an integer beyond 64 bits; a name, as
    // "module.name"; or the name that an object was made with.
    std::string text;
    std::vector<const Value*> items;  // Of a list, tuple or set; an object's arguments.
    std::vector<std::pair<const Value*, const Value*>> entries;  // Of a dictionary, or its like.
    const Value* state = nullptr;                                // An object's attributes.

    // The last entry with this text as its key, or null.
    const Value* find(std::string_view key) const;
  };

  // What an object is made with if the pickle refers to it by an id, whose parts are its items.
  static constexpr std::string_view kPersistent = "persistent id";

  // Reads the one that begins at `start`. Refuses one that is broken, cut short or past a limit.
  explicit Pickle(const io::ByteRange& bytes, int64_t start = 0);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Value& root() const { return *root_; }
  const std::deque<Value>& values() const { return values_; }
  int64_t end() const { return end_; }

 private:
  class Machine;

  std::deque<Value> values_;
  const Value* root_ = nullptr;
  int64_t end_ = 0;
};

}  // namespace headroom::formats
