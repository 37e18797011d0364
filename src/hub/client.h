#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/error.h"

namespace headroom::hub {

// The hub could not be reached, or a transfer broke off. Trying again may help.
class Unreachable : public Error {
 public:
  explicit Unreachable(const std::string& message) : Error(ExitStatus::kFault, message) {}
};

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  // By their names in lower case.

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

// Requests to $HF_ENDPOINT. The user's token goes to that scheme, host and port, and to no other.
// A status that says "later" throws Unreachable, as does a failed connection.
class Client {
 public:
  Client();

  // For messages.
  const std::string& origin() const { return origin_; }
  bool has_token() const { return !token_.empty(); }

  // It follows no redirect that leaves the hub, since the hub's own answer describes the file.
  Response head(const std::string& path) const;
  // Asks for the bytes from `first` on. `sink` gets the body of a successful response, each piece
  // with its position. That begins at 0 if the server cannot start in the middle.
  using Sink = std::function<void(int64_t position, std::string_view bytes)>;
  Response get(const std::string& path, int64_t first, const Sink& sink) const;

  // Percent-encodes one part of a path.
  static std::string escaped(const std::string& text);

 private:
  Response request(const std::string& path, int64_t first, const Sink& sink) const;

  std::string endpoint_, origin_, token_;
};

// An environment variable, or "".
std::string variable(const char* name);
// $HF_HOME, or its default.
std::string home_folder();

}  // namespace headroom::hub
