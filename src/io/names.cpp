#include "io/names.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace headroom::io {
namespace {

int stat_of(const fs::path& path, struct stat& status) {
  return attempt("look up", path, [&] { return code_of(::stat(path.c_str(), &status)); });
}

[[noreturn]] void refuse_unreadable(const fs::path& path, int code) {
  throw IoError(ExitStatus::kRefused, fmt::format("{}: cannot read it: {}. Check the path.",
                                                  path.string(), std::strerror(code)));
}

int remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return error.value();
}

}  // namespace

std::optional<struct stat> look_up(const fs::path& path) {
  struct stat status {};
  return stat_of(path, status) == 0 ? std::optional(status) : std::nullopt;
}

bool is_folder(const fs::path& path) {
  const auto status = look_up(path);
  return status && S_ISDIR(status->st_mode);
}

bool is_file(const fs::path& path) {
  const auto status = look_up(path);
  return status && S_ISREG(status->st_mode);
}

bool exists(const fs::path& path) {
  struct stat status {};
  const int code = stat_of(path, status);
  if (code != 0 && !means_absent(code)) refuse_unreadable(path, code);
  return code == 0;
}

int64_t size_of(const fs::path& file) {
  struct stat status {};
  if (const int code = stat_of(file, status); code != 0) refuse_unreadable(file, code);
  return status.st_size;
}

std::optional<fs::path> link_target(const fs::path& path) {
  fs::path target;
  const int code = attempt("look up", path, [&] {
    std::error_code error;
    target = fs::read_symlink(path, error);
    return error.value();
  });
  return code == 0 ? std::optional(target) : std::nullopt;
}

std::vector<fs::path> list(const fs::path& folder) {
  std::vector<fs::path> paths;
  const int code = attempt("list", folder, [&] {
    paths.clear();
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
    if (!entries) return errno;
    for (errno = 0; const dirent* entry = readdir(entries.get()); errno = 0) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") paths.push_back(folder / name);
    }
    return errno;
  });
  if (code != 0) refuse_unreadable(folder, code);
  std::ranges::sort(paths, {}, &fs::path::native);
  return paths;
}

void rename(const fs::path& from, const fs::path& to, Patience patience) {
  bool has_tried = false;
  const auto call = [&] {
    const int code = code_of(std::rename(from.c_str(), to.c_str()));
    // On a retry the source may be gone because the file server did carry out the earlier rename,
    // and only its reply failed.
    return std::exchange(has_tried, true) && code == ENOENT && look_up(to) ? 0 : code;
  };
  insist(fmt::format("rename {} to", from.string()), to, call, patience);
}

void remove(const fs::path& path) {
  insist("remove", path, [&] { return remove_tree(path); });
}

void discard(const fs::path& path) {
  try {
    attempt(
        "remove", path, [&] { return remove_tree(path); }, Patience::kBrief);
  } catch (const IoError&) {
    return;
  }
}

int make_unique_folder(const fs::path& prefix, fs::path& made) {
  return attempt("create a folder in", prefix.parent_path(), [&] {
    std::string name = prefix.string() + "XXXXXX";
    if (mkdtemp(name.data()) == nullptr) return errno;
    made = name;
    return 0;
  });
}

fs::path resolved(const fs::path& path) {
  fs::path found;
  const int code = attempt("look up", path, [&] {
    std::error_code error;
    found = fs::weakly_canonical(path, error);
    return error.value();
  });
  return code == 0 ? found : path;
}

}  // namespace headroom::io
