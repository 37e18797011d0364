#include "tests/integration/hub/stand_in.h"

#include <openssl/evp.h>

#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>
#include <sstream>
#include <thread>

#include "base/text.h"
#include "formats/json_file.h"

namespace headroom::test {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

std::string digest(const std::string& bytes, const EVP_MD* kind) {
  std::vector<unsigned char> hash(EVP_MD_size(kind));
  EVP_Digest(bytes.data(), bytes.size(), hash.data(), nullptr, kind, nullptr);
  std::string digits;
  for (const unsigned char byte : hash) digits += fmt::format("{:02x}", byte);
  return digits;
}

HttpRequest parse_request(const std::string& text) {
  HttpRequest request;
  std::istringstream lines(text);
  lines >> request.method >> request.target;
  for (std::string line; std::getline(lines, line, '\r');) {
    const std::string value(trim(line.substr(line.find(':') + 1)));
    if (ascii_lower(line).starts_with("\nauthorization:")) request.authorization = value;
    if (ascii_lower(line).starts_with("\nrange:")) request.range = value;
  }
  return request;
}

}  // namespace

struct LocalServer::State {
  asio::io_context context;
  tcp::acceptor acceptor{context, {asio::ip::address_v4::loopback(), 0}};
  std::mutex mutex;
  std::vector<HttpRequest> requests;
  std::atomic<bool> is_over = false;
  std::thread thread;

  void serve_one(const Answer& answer) {
    tcp::socket socket = acceptor.accept();
    boost::system::error_code error;
    std::string text;
    asio::read_until(socket, asio::dynamic_buffer(text), "\r\n\r\n", error);
    if (error) return;
    const HttpRequest request = parse_request(text);
    const std::lock_guard lock(mutex);
    requests.push_back(request);
    const HttpReply reply = answer(request);
    text = fmt::format("HTTP/1.1 {} -\r\nConnection: close\r\nContent-Length: {}\r\n", reply.status,
                       reply.body.size());
    for (const auto& [name, value] : reply.headers) text += fmt::format("{}: {}\r\n", name, value);
    text += "\r\n" + reply.body.substr(0, request.method == "HEAD" ? 0 : reply.sent);
    asio::write(socket, asio::buffer(text), error);
  }
};

LocalServer::LocalServer(Answer answer) : state_(std::make_unique<State>()) {
  state_->thread = std::thread([this, answer = std::move(answer)] {
    while (!state_->is_over) state_->serve_one(answer);
  });
}

// A connection wakes the thread.
LocalServer::~LocalServer() {  // NOLINT(bugprone-exception-escape): that would end only a test.
  state_->is_over = true;
  boost::system::error_code error;
  std::ignore = tcp::socket(state_->context).connect(state_->acceptor.local_endpoint(error), error);
  state_->thread.join();
}

std::string LocalServer::url() const {
  return fmt::format("http://127.0.0.1:{}", state_->acceptor.local_endpoint().port());
}

std::vector<HttpRequest> LocalServer::take_requests() {
  const std::lock_guard lock(state_->mutex);
  return std::exchange(state_->requests, {});
}

StandInHub::StandInHub()
    : storage([this](const HttpRequest& request) { return answer_as_storage(request); }),
      hub([this](const HttpRequest& request) { return answer_as_hub(request); }) {}

HttpReply StandInHub::answer_as_hub(const HttpRequest& request) const {
  const std::string listing = "/api/models/owner/name/revision/",
                    file = "/owner/name/resolve/" + commit + "/";
  if (request.target.starts_with(listing)) {
    const std::string revision = request.target.substr(listing.size());
    if (revision != "main" && revision != commit)
      return {404, {{"X-Error-Code", "RevisionNotFound"}}};
    Json all = {{"sha", commit}};
    for (const auto& [name, contents] : files) all["siblings"].push_back({{"rfilename", name}});
    return {.body = to_text(all)};
  }
  if (!request.target.starts_with(file)) return {401};
  const std::string name = request.target.substr(file.size());
  if (!files.contains(name)) return {404};
  const std::string& contents = files.at(name);
  const std::string as_in_git = fmt::format("blob {}{}{}", contents.size(), '\0', contents);
  HttpReply reply{200, {{"ETag", "W/\"" + digest(as_in_git, EVP_sha1()) + "\""}}, contents};
  if (!name.ends_with(".json")) {
    reply = {302,
             {{"Location", storage.url() + "/" + name},
              {"X-Linked-Etag", "\"" + digest(contents, EVP_sha256()) + "\""},
              {"X-Linked-Size", std::to_string(contents.size())}}};
  }
  spoil_description(reply);
  return reply;
}

HttpReply StandInHub::answer_as_storage(const HttpRequest& request) const {
  HttpReply reply{.body = files.at(request.target.substr(1))};
  if (!request.range.empty() && storage_has_ranges) {
    const size_t first = std::stoul(request.range.substr(request.range.find('=') + 1));
    reply = {206,
             {{"Content-Range",
               fmt::format("bytes {}-{}/{}", first, reply.body.size() - 1, reply.body.size())}},
             reply.body.substr(first)};
  }
  spoil_weights(reply);
  return reply;
}

}  // namespace headroom::test
