#include "io/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/units.h"
#include "io/names.h"
#include "io/reader.h"
#include "io/writer.h"

namespace headroom {
namespace {

// Returns the errno, or 0. std::filesystem is not used, because it mistakes a parent folder whose
// lookup fails for a file.
int create_with_parents(const fs::path& path) {
  if (io::is_folder(path)) return 0;
  if (path.has_relative_path() && path.has_parent_path()) {
    if (const int code = create_with_parents(path.parent_path()); code != 0) return code;
  }
  const int code =
      io::attempt("create", path, [&] { return io::code_of(mkdir(path.c_str(), 0777)); });
  if (code != EEXIST) return code;
  return io::is_folder(path) ? 0 : ENOTDIR;
}

}  // namespace

std::string read_file(const fs::path& path, std::string_view what, int64_t max_bytes) {
  const io::Reader file(path, io::Reader::Pipe::kWaitForWriter);
  file.require_open(what);
  if (S_ISDIR(file.status().st_mode)) {
    refuse("{}: this is a folder, but {} is a file. Check the path.", path.string(), what);
  }
  std::string contents;
  std::array<char, 1 << 16> block{};
  for (int64_t got = std::ssize(block); got == std::ssize(block);) {
    got = file.read(std::ssize(contents), std::ssize(block), block.data());
    contents.append(block.data(), got);
    if (static_cast<int64_t>(contents.size()) > max_bytes) {
      refuse("{}: {} may have at most {}. Check that this is the right file.", path.string(), what,
             format_bytes(max_bytes));
    }
  }
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  const fs::path partial = path.string() + ".partial";
  io::until_written(path, [&] {
    io::Writer file(partial);
    file.append(contents);
    file.sync_and_close();
  });
  io::rename(partial, path);
  sync_to_disk(fs::absolute(path).parent_path());
}

void sync_to_disk(const fs::path& path) {
  io::insist("flush", path, [&] {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return errno;
    const int code = io::code_of(fsync(descriptor));
    close(descriptor);
    // Some cluster file systems cannot sync a folder, and say so with EINVAL.
    return code == EINVAL ? 0 : code;
  });
}

void make_folder(const fs::path& path) {
  const int code = create_with_parents(path);
  if (code != 0) {
    refuse("{}: cannot create this folder: {}. Choose a place that you can write to.",
           path.string(), std::strerror(code));
  }
}

void rename_durably(const fs::path& from, const fs::path& to) {
  sync_to_disk(from);
  io::rename(from, to);
  sync_to_disk(fs::absolute(to).parent_path());
}

}  // namespace headroom
