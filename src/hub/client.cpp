#include "hub/client.h"

#include <curl/curl.h>

#include <memory>

#include "base/text.h"
#include "base/units.h"
#include "io/names.h"

namespace headroom::hub {
namespace {

constexpr int kMostRedirects = 10;
constexpr long kConnectSeconds = 10, kStallSeconds = 120;
constexpr int kPartialContent = 206, kTooManyRequests = 429;

// SCHEME://HOST:PORT, or "" for what is no URL.
std::string origin_of(const std::string& text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(value, curl_free);
    return ascii_lower(value != nullptr ? value : "");
  };
  return fmt::format("{}://{}:{}", part(CURLUPART_SCHEME), part(CURLUPART_HOST),
                     part(CURLUPART_PORT));
}

bool is_web(const std::string& origin) {
  return origin.starts_with("https://") || origin.starts_with("http://");
}

std::string users_token() {
  std::string token = variable("HF_TOKEN"), file = variable("HF_TOKEN_PATH");
  if (file.empty()) file = home_folder() + "/token";
  if (token.empty() && io::is_file(file)) token = read_file(file, "the hub's token", kMiB);
  token = trim(token);
  if (token.find_first_of(" \r\n") != std::string::npos)
    refuse("the token in HF_TOKEN or {} has white space in it. Copy it again.", file);
  return token;
}

// One request, which follows no redirect.
class Transfer {
 public:
  Transfer(const std::string& url, const std::string& token, int64_t first,
           const Client::Sink& sink)
      : sink_(sink), position_(first) {
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, "headroom");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_NOBODY, sink ? 0L : 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_HEADERFUNCTION, take_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, take_body);
    set(CURLOPT_WRITEDATA, this);
    if (first > 0) set(CURLOPT_RANGE, fmt::format("{}-", first).c_str());
    if (const std::string file = variable("SSL_CERT_FILE"); !file.empty())
      set(CURLOPT_CAINFO, file.c_str());
    if (token.empty()) return;
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, token.c_str());
  }

  // Messages name only the host, since a redirect's URL is itself a permission to read.
  Response perform(const std::string& origin) {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    if (code != CURLE_OK)
      throw Unreachable(fmt::format("{}: {}", origin, curl_easy_strerror(code)));
    response_.status = status();
    if (status() >= 500 || status() == kTooManyRequests)
      throw Unreachable(fmt::format("{} answers with status {}", origin, status()));
    return response_;
  }

  std::string redirect() const {
    const char* url = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &url);
    return url != nullptr ? url : "";
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static size_t take_header(char* bytes, size_t /*one*/, size_t count, void* self) {
    const std::string_view line(bytes, count);
    if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      static_cast<Transfer*>(self)->response_.headers[ascii_lower(line.substr(0, colon))] =
          trim(line.substr(colon + 1, line.find_first_of("\r\n") - colon - 1));
    }
    return count;
  }

  // An exception must not pass through libcurl.
  static size_t take_body(char* bytes, size_t /*one*/, size_t count, void* pointer) {
    Transfer& self = *static_cast<Transfer*>(pointer);
    if (self.status() / 100 != 2) return count;
    if (!std::exchange(self.has_begun_, true) && self.status() != kPartialContent)
      self.position_ = 0;
    try {
      self.sink_(self.position_, {bytes, count});
    } catch (...) {
      self.failure_ = std::current_exception();
      return 0;
    }
    self.position_ += static_cast<int64_t>(count);
    return count;
  }

  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
  const Client::Sink& sink_;
  int64_t position_;
  bool has_begun_ = false;
  Response response_;
  std::exception_ptr failure_;
};

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return "";
  return std::string_view(value).starts_with("~/") ? variable("HOME") + (value + 1) : value;
}

std::string home_folder() {
  if (std::string home = variable("HF_HOME"); !home.empty()) return home;
  const std::string caches = variable("XDG_CACHE_HOME");
  return (caches.empty() ? variable("HOME") + "/.cache" : caches) + "/huggingface";
}

Client::Client() : endpoint_(variable("HF_ENDPOINT")), token_(users_token()) {
  if (endpoint_.empty()) endpoint_ = "https://huggingface.co";
  if (endpoint_.ends_with('/')) endpoint_.pop_back();
  origin_ = origin_of(endpoint_);
  if (!is_web(origin_)) refuse("HF_ENDPOINT is not a URL. Make it begin with https://.");
}

Response Client::head(const std::string& path) const { return request(path, 0, nullptr); }

Response Client::get(const std::string& path, int64_t first, const Sink& sink) const {
  return request(path, first, sink);
}

Response Client::request(const std::string& path, int64_t first, const Sink& sink) const {
  std::string url = endpoint_ + path, origin = origin_;
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    Transfer transfer(url, origin == origin_ ? token_ : "", first, sink);
    Response response = transfer.perform(origin);
    url = transfer.redirect();
    origin = origin_of(url);
    if (url.empty() || (!sink && origin != origin_)) return response;
    if (!is_web(origin)) refuse("{} redirects away from the web. Check HF_ENDPOINT.", origin_);
  }
  refuse("{} redirects without end. Check HF_ENDPOINT.", origin_);
}

std::string Client::escaped(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> result(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return result.get();
}

}  // namespace headroom::hub
