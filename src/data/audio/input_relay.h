#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>

namespace headroom::data {

// Copies standard input into a socket on a thread of its own. Whatever standard input is, its
// reader can then look ahead, and a read that waits can be ended.
class InputRelay {
 public:
  // `goes_on` is called on that thread several times a second, and is told whether the input is
  // idle. The input ends once it returns false.
  explicit InputRelay(std::function<bool(bool is_idle)> goes_on);
  ~InputRelay();
  InputRelay(const InputRelay&) = delete;
  InputRelay& operator=(const InputRelay&) = delete;

  int descriptor() const { return reading_end_; }
  // Waits for the next bytes, and leaves them to be read. There are fewer only at the end.
  std::string peek(size_t count) const;
  // Throws if the input ended because it could not be read.
  void raise_failure() const;

 private:
  void copy(const std::stop_token& stop, const std::function<bool(bool)>& goes_on);

  int reading_end_ = -1, writing_end_ = -1;
  std::atomic<int> error_ = 0;
  std::jthread thread_;
};

}  // namespace headroom::data
