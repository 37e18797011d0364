#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/units.h"

namespace headroom {

std::string read_file(const fs::path& path, std::string_view what, int64_t max_bytes) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    refuse("{}: this is a folder, but {} is a file. Check the path.", path.string(), what);
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    refuse("{}: cannot read {}: {}. Check the path.", path.string(), what, std::strerror(errno));
  }
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()).gcount() > 0) {
    contents.append(block.data(), file.gcount());
    if (static_cast<int64_t>(contents.size()) > max_bytes) {
      refuse("{}: {} may have at most {}. Check that this is the right file.", path.string(), what,
             format_bytes(max_bytes));
    }
  }
  if (file.bad()) fail("{}: cannot read {}: {}", path.string(), what, std::strerror(errno));
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  const fs::path partial = path.string() + ".partial";
  std::ofstream file(partial, std::ios::binary);
  file.write(contents.data(), static_cast<std::streamsize>(contents.size()));
  file.close();
  if (!file) {
    fail("cannot write {}: {}. Check the free space and the permissions.", path.string(),
         std::strerror(errno));
  }
  rename_durably(partial, path);
}

void sync_to_disk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  // Some cluster file systems cannot sync a folder, and say so with EINVAL.
  const bool synced = descriptor >= 0 && (fsync(descriptor) == 0 || errno == EINVAL);
  const int reason = errno;
  if (descriptor >= 0) close(descriptor);
  if (!synced) {
    fail("cannot flush {} to the disk: {}. Check the free space.", path.string(),
         std::strerror(reason));
  }
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) {
    refuse("{}: cannot create this folder: {}. Choose a place that you can write to.",
           path.string(), error.message());
  }
}

void rename_durably(const fs::path& from, const fs::path& to) {
  sync_to_disk(from);
  std::error_code error;
  fs::rename(from, to, error);
  if (error) fail("cannot rename {} to {}: {}", from.string(), to.string(), error.message());
  sync_to_disk(fs::absolute(to).parent_path());
}

}  // namespace headroom
