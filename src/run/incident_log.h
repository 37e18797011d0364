#pragma once

#include <map>
#include <optional>

#include "comm/stall_diagnosis.h"
#include "run/incident.h"
#include "run/run_folder.h"

namespace headroom::run {

// One line for the log: what happened, what was done, and to which utterances.
std::string describe(const Incident& incident);

// Records a hang in incidents.jsonl. The watchdog's thread calls this, on any rank, while all main
// threads are stalled.
void record_hang(const fs::path& run, const comm::Verdict& verdict);

// Collective. At the end of a run, records the I/O errors that no IncidentLog has collected. It
// only warns if they cannot be written, and drops them unless `is_ours()` is true on rank 0.
void record_last_io_errors(const comm::World& world, const fs::path& run, bool failed,
                           const std::function<bool()>& is_ours);

// Writes the incidents of any rank to the log and to incidents.jsonl, and saves the batches that
// were skipped.
class IncidentLog {
 public:
  IncidentLog(const comm::World& world, fs::path run);

  void record(int64_t step, const Incident& incident);
  // On rank 0: writes an incident of any rank at once. It must have no batch.
  void record_for(int rank, int64_t step, const Incident& incident);
  bool has_pending() const { return !pending_.empty() || io::has_troubles(); }
  // Collective: rank 0 writes what all ranks have recorded, and their I/O errors.
  void flush();
  // Returns when what has been flushed is on the disk.
  void sync() const {
    if (file_) file_->sync();
  }
  // The number of incidents in the whole run. It is 0 on every rank but rank 0.
  int64_t count() const { return file_ ? file_->records() : 0; }

 private:
  std::string save(int64_t step, const Incident& incident) const;

  comm::World world_;
  fs::path run_;
  std::optional<RecordFile> file_;
  std::string pending_;
  std::map<std::string, int> logged_;  // By kind.
};

}  // namespace headroom::run
