#pragma once

#include <optional>
#include <string>

#include "comm/heartbeat.h"
#include "comm/world.h"
#include "io/files.h"

namespace headroom::comm {

// What a rank's watchdog says of its main thread.
struct Status {
  int64_t serial = 0;  // Grows with each report, so that no two clocks need agree.
  std::string host;
  heartbeat::Snapshot heartbeat;
  double idle_seconds = 0;
  // Seconds since the last progress of this rank, or of any rank whose report it has read.
  double all_idle_seconds = 0;
  std::string activity;  // The file that it waits for, if that is known.
};

// The watchdogs' own channel: a small file for each rank, in a folder that all hosts share. It
// needs no open port, and works while MPI is stuck.
class StatusBoard {
 public:
  // Collective. Makes `folder` in `shared`, and refuses if a rank cannot see it, or write to it,
  // within `patience_seconds`.
  StatusBoard(const World& world, const fs::path& shared, const fs::path& folder,
              double patience_seconds);

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }

  void post(const Status& status) const;
  std::optional<Status> read(int rank) const;

  // Tells all ranks to exit, in case their launcher does not end them.
  void close() const;
  bool is_closed() const;

 private:
  fs::path file_of(int rank) const { return folder_ / fmt::format("rank-{}", rank); }

  fs::path folder_;
  int rank_, ranks_;
};

}  // namespace headroom::comm
