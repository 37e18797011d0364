#pragma once

#include <optional>
#include <string>

#include "base/ticker.h"
#include "io/files.h"

namespace headroom {

// One job's sole use of a folder. A file lock gives a quick answer, but cluster file systems
// may lack locks, keep them to one host, or keep a dead node's. So the holder also renews a note.
class Lease {
 public:
  static constexpr const char* kLockName = "lock";
  static constexpr const char* kNoteName = "holder";

  // What to say of a live holder: "PLACE: CAUSE: process 12 on node3. REMEDY"
  struct Refusal {
    std::string cause, remedy;
  };

  // Its files go in `folder`, inside the one that it guards. Refuses while a live job holds that.
  Lease(const fs::path& folder, const Refusal& refusal);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Whether a job has renewed its note there of late. It takes nothing.
  static bool seems_held(const fs::path& folder);

 private:
  struct Descriptor {
    int number = -1;
    ~Descriptor();
  };
  enum class Lock { kTaken, kHeldByAnother, kUnsupported };

  Lock try_lock();
  void await_turn(const Refusal& refusal);
  void renew();

  fs::path folder_, note_file_;
  std::string signature_;
  Descriptor lock_;
  int64_t renewals_ = 0;
  std::optional<Ticker> renewal_;
};

}  // namespace headroom
