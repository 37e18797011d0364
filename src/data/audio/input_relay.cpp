#include "data/audio/input_relay.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace headroom::data {
namespace {

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

}  // namespace

InputRelay::InputRelay(std::function<bool(bool)> goes_on) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot read standard input: {}", std::strerror(errno));
  reading_end_ = ends[0];
  writing_end_ = ends[1];
  thread_ = std::jthread([this, goes_on = std::move(goes_on)](const std::stop_token& stop) {
    copy(stop, goes_on);
    shutdown(writing_end_, SHUT_WR);
  });
}

InputRelay::~InputRelay() {
  close(reading_end_);  // This ends a send that waits for room.
  thread_ = {};
  close(writing_end_);
}

void InputRelay::copy(const std::stop_token& stop, const std::function<bool(bool)>& goes_on) {
  constexpr int kPatienceMs = 100;
  std::array<char, 1 << 14> block{};
  for (bool is_idle = false; !stop.stop_requested() && goes_on(is_idle);) {
    pollfd input{STDIN_FILENO, POLLIN};
    is_idle = poll(&input, 1, kPatienceMs) <= 0;
    if (is_idle) continue;
    const ssize_t got = read(STDIN_FILENO, block.data(), block.size());
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got < 0) error_ = errno;
    if (got <= 0 || !send_all(writing_end_, {block.data(), static_cast<size_t>(got)})) return;
  }
}

std::string InputRelay::peek(size_t count) const {
  std::string bytes(count, '\0');
  while (true) {
    // A peek returns at once if there is anything, even with MSG_WAITALL.
    pollfd closed{reading_end_, POLLRDHUP};
    const bool has_ended = poll(&closed, 1, 0) > 0;
    const ssize_t got = recv(reading_end_, bytes.data(), count, MSG_PEEK);
    if (got == std::ssize(bytes) || (has_ended && got >= 0)) return bytes.substr(0, got);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void InputRelay::raise_failure() const {
  if (error_ != 0) fail("cannot read standard input: {}", std::strerror(error_));
}

}  // namespace headroom::data
