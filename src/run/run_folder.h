#pragma once

#include <memory>

#include "formats/json_file.h"
#include "io/files.h"
#include "io/journal.h"

namespace headroom::run {

// Creates a run folder, or checks the format of the one that is there. It refuses a folder in which
// a run would overwrite someone else's files.
void claim_run_folder(const fs::path& run);

// The whole lines of a JSON Lines file, one at a time; none if it is absent. Lines that are blank
// or damaged are passed over.
void for_each_record(const fs::path& path, const std::function<void(const Json&)>& visit);

// A JSON Lines file that is written a line at a time.
class RecordFile {
 public:
  // Drops a torn last line, and those after the first whose step is beyond `last_step`.
  RecordFile(const fs::path& path, int64_t last_step, io::Patience patience = io::Patience::kFull);

  int64_t records() const { return records_; }
  // Of those that were there: the last that is kept, and the last of all.
  int64_t newest_step() const { return newest_step_; }
  int64_t furthest_step() const { return furthest_step_; }

  // What a full disk does not take is kept, and goes out with a later line.
  void append(const Json& record);
  // Fails unless all is written.
  void flush() { file_->flush(); }
  // Any thread may call it.
  void sync() const { file_->sync(); }

 private:
  std::unique_ptr<io::Journal> file_;
  int64_t records_ = 0, newest_step_ = 0, furthest_step_ = 0;
};

}  // namespace headroom::run
