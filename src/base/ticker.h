#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace headroom {

// Calls `tick` on a background thread, at once and then after each pause, until it is destroyed.
class Ticker {
 public:
  Ticker(double pause_seconds, std::function<void()> tick)
      : thread_([pause_seconds, tick = std::move(tick)](const std::stop_token& stop) {
          std::mutex mutex;
          std::condition_variable_any stopped;
          std::unique_lock lock(mutex);
          while (!stop.stop_requested()) {
            tick();
            stopped.wait_for(lock, stop, std::chrono::duration<double>(pause_seconds),
                             [] { return false; });
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace headroom
