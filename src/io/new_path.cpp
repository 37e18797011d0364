#include "io/new_path.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "io/names.h"

namespace headroom::io {
namespace {

[[noreturn]] void refuse_taken(const fs::path& path) {
  refuse("{}: this exists already, and stays as it is. Give --out a new name, or remove it first.",
         path.string());
}

// Tries two ways, because NFS and Lustre lack RENAME_NOREPLACE, and some local file systems lack
// hard links.
bool move_without_replacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  return errno != EEXIST && link(from.c_str(), to.c_str()) == 0;
}

}  // namespace

NewPath::NewPath(const fs::path& destination, bool is_folder) : is_folder_(is_folder) {
  if (destination.empty()) refuse("--out is empty. Give the path to write to.");
  destination_ = fs::absolute(destination);
  if (!destination_.has_filename()) destination_ = destination_.parent_path();
  if (look_up(destination_) || link_target(destination_)) {
    if (!is_folder || !io::is_folder(destination_) || !list(destination_).empty())
      refuse_taken(destination);
    destination_ = resolved(destination_);
  }
  make_folder(destination_.parent_path());
  if (const int code = make_unique_folder(destination_.string() + ".partial-", scratch_);
      code != 0) {
    refuse("{}: cannot write here: {}. Choose a place that you can write to.", destination.string(),
           std::strerror(code));
  }
  if (is_folder) make_folder(draft());
}

NewPath::~NewPath() { discard(scratch_); }

void NewPath::publish() {
  if (is_folder_) sync_to_disk(draft());
  const auto drafted = look_up(draft());
  const int code = attempt("create", destination_, [&] {
    // A folder can be renamed only over an empty one.
    const bool moved = is_folder_ ? std::rename(draft().c_str(), destination_.c_str()) == 0
                                  : move_without_replacing(draft(), destination_);
    return moved ? 0 : errno;
  });
  // The file server may have carried out the move even though the call failed.
  const auto there = code != 0 ? look_up(destination_) : std::nullopt;
  const bool was_moved = drafted && there && there->st_ino == drafted->st_ino;
  if (code != 0 && !was_moved) {
    if (code == EEXIST || code == ENOTEMPTY || code == ENOTDIR) refuse_taken(destination_);
    fail("cannot create {}: {}. Choose another place.", destination_.string(), std::strerror(code));
  }
  sync_to_disk(destination_.parent_path());
}

}  // namespace headroom::io
