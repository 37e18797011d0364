#pragma once

#include <cstdint>
#include <list>
#include <string>

namespace headroom {

// Marks a scope, on any thread, that waits for a file, so that the watchdog can say what a stalled
// process is waiting for.
class Activity {
 public:
  // `what` completes "It is ...", as in "reading train.jsonl".
  explicit Activity(std::string what);
  ~Activity();
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  // Describes the open activity that began first. Empty if no activity is open.
  static std::string oldest();
  // Counts the activities that have ended. The count shows progress on a slow file system, where
  // the process uses no CPU time.
  static int64_t ended();

 private:
  std::list<std::string>::iterator place_;
};

}  // namespace headroom
