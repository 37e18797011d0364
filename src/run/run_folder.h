#pragma once

#include <memory>

#include "formats/json_file.h"
#include "io/files.h"
#include "io/journal.h"

namespace headroom::run {

// Creates a run folder, or checks the format of the one that is there. It refuses a folder in which
// a run would overwrite someone else's files.
void claim_run_folder(const fs::path& run);

// Calls `visit` for each complete line of a JSON Lines file. Blank and damaged lines are skipped,
// and a missing file counts as empty.
void for_each_record(const fs::path& path, const std::function<void(const Json&)>& visit);

// A JSON Lines file that is written a line at a time.
class RecordFile {
 public:
  // Opens the file for appending. It drops an incomplete last line, and everything from the first
  // record whose step is beyond `last_step`.
  RecordFile(const fs::path& path, int64_t last_step, io::Patience patience = io::Patience::kFull);

  int64_t records() const { return records_; }
  // These describe the records found on opening: the step of the last one that was kept, and the
  // highest step of all, including dropped records.
  int64_t newest_step() const { return newest_step_; }
  int64_t furthest_step() const { return furthest_step_; }

  // If the disk is full, the line is buffered and written with a later one.
  void append(const Json& record);
  // Throws unless every buffered line can be written.
  void flush() { file_->flush(); }
  // Any thread may call it.
  void sync() const { file_->sync(); }

 private:
  std::unique_ptr<io::Journal> file_;
  int64_t records_ = 0, newest_step_ = 0, furthest_step_ = 0;
};

}  // namespace headroom::run
