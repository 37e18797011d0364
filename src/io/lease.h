#pragma once

#include <optional>
#include <string>

#include "base/ticker.h"
#include "io/files.h"

namespace headroom {

// Gives one job exclusive use of a folder. A file lock gives a quick answer, but a cluster file
// system may lack locks, apply them on one host only, or keep the lock of a dead node. So the
// holder also keeps rewriting a note file, as a heartbeat.
class Lease {
 public:
  static constexpr const char* kLockName = "lock";
  static constexpr const char* kNoteName = "holder";

  // The wording of the error when another live job holds the lease: "PLACE: CAUSE: process 12 on
  // node3. REMEDY"
  struct Refusal {
    std::string cause, remedy;
  };

  // Keeps its lock and note in `folder`, whose parent is the folder that it guards. Refuses if a
  // live job holds the lease.
  Lease(const fs::path& folder, const Refusal& refusal);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Whether some job has recently renewed its note in `folder`. It does not take the lease.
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
