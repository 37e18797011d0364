#include "io/temp_folder.h"

#include <cstring>

#include "base/error.h"
#include "io/names.h"

namespace headroom {

TempFolder::TempFolder() {
  const fs::path parent = fs::temp_directory_path();
  if (const int code = io::make_unique_folder(parent / "headroom-", path_); code != 0) {
    fail("cannot create a folder in {}: {}. Set TMPDIR to a folder that you can write to.",
         parent.string(), std::strerror(code));
  }
  path_ = io::resolved(fs::absolute(path_));
}

TempFolder::~TempFolder() { io::discard(path_); }

}  // namespace headroom
