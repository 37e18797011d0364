#pragma once

#include <string>
#include <utility>

#include "base/error.h"
#include "base/printable.h"

namespace headroom {

// An error in one manifest entry or audio file. The other entries can still be used.
class BadInput : public Error {
 public:
  BadInput(const char* reason, const std::string& message)
      : Error(ExitStatus::kRefused, printable(message)), reason_(reason) {}

  // A few words to count bad entries by, such as "missing audio".
  const char* reason() const { return reason_; }

 private:
  const char* reason_;
};

// Throws a BadInput. `reason` must be a string literal, because only the pointer is kept.
template <class... Args>
[[noreturn]] void reject(const char* reason, fmt::format_string<Args...> format, Args&&... args) {
  throw BadInput(reason, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace headroom
