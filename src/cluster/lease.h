#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "base/ticker.h"

namespace headroom::cluster {

// One launch's sole use of a run folder. A file lock gives a quick answer, but cluster file systems
// may lack locks, keep them to one host, or keep a dead node's. So the holder also renews a note.
class Lease {
 public:
  // Its files go in `folder`, inside the run's. Refuses a run that a live job holds. `launch` is
  // unique to this one.
  Lease(const fs::path& folder, const std::string& launch);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Whether a job has renewed its note there of late. It takes nothing, and waits for nothing.
  static bool seems_held(const fs::path& folder);

 private:
  struct Descriptor {
    int number = -1;
    ~Descriptor();
  };
  enum class Lock { kTaken, kHeldByAnother, kUnsupported };

  Lock try_lock();
  void await_turn(const fs::path& run);
  void renew();

  fs::path note_file_;
  std::string signature_;
  Descriptor lock_;
  int64_t renewals_ = 0;
  std::optional<Ticker> renewal_;
};

}  // namespace headroom::cluster
