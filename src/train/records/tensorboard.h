#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "run/run_folder.h"

namespace headroom::train {

// RUN/tensorboard: the numbers of metrics.jsonl and validation.jsonl, as an event file for each
// launch. It is only a copy, so a failure to write it is no more than a warning until finish().
class TensorBoard {
 public:
  enum class Kind { kStep, kValidation };

  // Makes the older files agree with those two, which must end at `last_step` (-1 if they are
  // empty): cuts the events beyond them, and adds those that are missing.
  TensorBoard(fs::path run, int64_t last_step);

  // Every number of a line of those files, and a validation's commonest errors.
  void add(Kind kind, const Json& record);
  // Writes any events that were lost to a failing disk, or throws.
  void finish(int64_t last_step);

 private:
  void start(int64_t last_step);
  void write_record(Kind kind, const Json& record);
  void catch_up(std::pair<int64_t, Kind> newest, int64_t last_step);
  void give_up(const std::exception& error);

  fs::path run_;
  std::optional<io::Journal> file_;
  bool disk_has_failed_ = false;
};

}  // namespace headroom::train
