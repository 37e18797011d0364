#pragma once

#include "io/files.h"

namespace headroom::io {

// Creates a file or folder atomically: it appears complete or not at all, and never replaces
// existing data.
class NewPath {
 public:
  // Refuses a destination that exists, unless it is an empty folder and a folder is to be made.
  NewPath(const fs::path& destination, bool is_folder);
  ~NewPath();
  NewPath(const NewPath&) = delete;
  NewPath& operator=(const NewPath&) = delete;

  // The path to write to before publish(). If a folder is to be made, it already exists.
  fs::path draft() const { return scratch_ / "draft"; }
  // A temporary folder on the destination's file system, which the destructor removes.
  const fs::path& scratch() const { return scratch_; }

  void publish();

 private:
  fs::path destination_, scratch_;
  bool is_folder_;
};

}  // namespace headroom::io
