#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace headroom::test {

struct HttpRequest {
  std::string method, target, authorization, range;
};

struct HttpReply {
  int status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
  size_t sent = SIZE_MAX;  // The connection breaks after so many bytes of the body.
};

// A web server on this host's loopback address.
class LocalServer {
 public:
  using Answer = std::function<HttpReply(const HttpRequest&)>;
  explicit LocalServer(Answer answer);
  ~LocalServer();

  std::string url() const;
  // Since the last call.
  std::vector<HttpRequest> take_requests();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The hub's protocol for one repository, owner/name. A file of weights lies on another server.
class StandInHub {
 public:
  StandInHub();

  // Set these only while no client is at work.
  std::map<std::string, std::string> files;
  std::string commit = std::string(40, 'a');
  std::function<void(HttpReply&)> spoil_weights = [](HttpReply&) {};
  std::function<void(HttpReply&)> spoil_description = [](HttpReply&) {};
  bool storage_has_ranges = true;

  LocalServer storage, hub;

 private:
  HttpReply answer_as_hub(const HttpRequest& request) const;
  HttpReply answer_as_storage(const HttpRequest& request) const;
};

}  // namespace headroom::test
