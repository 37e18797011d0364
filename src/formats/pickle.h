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

// For scale, the pickle of a model with a billion parameters has about 200 KiB and 60,000
// instructions.
inline constexpr int64_t kMaxPickleBytes = 256 * kMiB;
inline constexpr int64_t kMaxPickleInstructions = 2'000'000;

// The data of a Python pickle of protocol 2 to 5. Where Python would import a name and call it,
// this only records the name and the arguments, so a file cannot run code.
class Pickle {
 public:
  // Values may be shared, and may contain themselves.
  struct Value {
    enum class Kind { kNone, kBool, kInteger, kFloat, kText, kList, kDictionary, kName, kObject };

    Kind kind = Kind::kNone;
    int64_t integer = 0;  // Also holds a bool, as 0 or 1.
    double real = 0;
    // For kText, a string, a bytes object or the bytes of an integer beyond 64 bits. For kName,
    // "module.name". For kObject, the name of the class or function that would have made it.
    std::string text;
    // The items of a list, tuple or set, or an object's arguments.
    std::vector<const Value*> items;
    // The keys and values of a dictionary, or of a dictionary-like object.
    std::vector<std::pair<const Value*, const Value*>> entries;
    const Value* state = nullptr;  // An object's attributes.

    // Returns the value of the last entry with this string as its key, or null.
    const Value* find(std::string_view key) const;
  };

  // The `text` of an object that the pickle refers to by a persistent id. The parts of the id are
  // in its `items`.
  static constexpr std::string_view kPersistent = "persistent id";

  // Reads the pickle that begins at byte `start`. Refuses it if it is broken, truncated or over a
  // limit.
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
