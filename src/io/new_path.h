#pragma once

#include "io/files.h"

namespace headroom::io {

// A file or folder that appears whole or not at all, and never in the place of another.
class NewPath {
 public:
  // Refuses a destination that exists, unless it is an empty folder and a folder is to be made.
  NewPath(const fs::path& destination, bool is_folder);
  ~NewPath();
  NewPath(const NewPath&) = delete;
  NewPath& operator=(const NewPath&) = delete;

  // Where to write it. For a folder, this exists.
  fs::path draft() const { return scratch_ / "draft"; }
  // A folder on the same disk, which is removed at the end.
  const fs::path& scratch() const { return scratch_; }

  void publish();

 private:
  fs::path destination_, scratch_;
  bool is_folder_;
};

}  // namespace headroom::io
