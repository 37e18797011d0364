// Loaded into a program with LD_PRELOAD, this makes calls on the files under one folder fail.
//
//   FAILING_FOLDER  Only calls on paths under it count.
//   FAILING_PATH    If set, only those whose path holds this text.
//   FAILING_CALL    If set, only those of this kind: open, stat, read, write, fsync, close, rename,
//                   create, remove, or release, which is a close with nothing left to flush.
//   FAILING_AT      The number of the first call that fails, from 1. With 0, none does.
//   FAILING_FOR     `once`; `path` for all later calls of its kind on its path; or `all`.
//   FAILING_LOG     Gets a line for each call that counts, which starts with ! if it failed.
//
// As on a real disk, an fsync or close that fails loses what was written since the last fsync.

#undef _FORTIFY_SOURCE  // It would define some of these functions inline.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name))

namespace {

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

struct Disk {
  std::mutex mutex;
  long calls = 0;
  std::string failed;                  // The kind and the path of the first failure.
  std::map<int, off_t> unsynced_from;  // By descriptor.
};

Disk& disk() {
  static Disk& only = *new Disk;  // Files are closed after static objects have gone.
  return only;
}

std::string path_of(int descriptor) {
  const int before = errno;
  std::array<char, PATH_MAX> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  const bool is_known = readlink(link.c_str(), path.data(), path.size() - 1) > 0;
  errno = before;
  return is_known ? path.data() : "";
}

std::string path_of(int folder, const char* name) {
  return folder == AT_FDCWD || name[0] == '/' ? name : path_of(folder) + "/" + name;
}

bool counts(std::string_view kind, std::string_view path) {
  const std::string_view folder = setting("FAILING_FOLDER"), only = setting("FAILING_CALL");
  return !folder.empty() && path.starts_with(folder) &&
         path.find(setting("FAILING_PATH")) != std::string_view::npos &&
         (only.empty() || only == kind);
}

// The call's number if it is to fail, with errno set; else 0.
long fails(const std::string& kind, const std::string& path) {
  if (!counts(kind, path)) return 0;
  const int before = errno;
  const std::lock_guard lock(disk().mutex);
  const long number = ++disk().calls;
  const long first = std::strtol(std::string(setting("FAILING_AT")).c_str(), nullptr, 10);
  const std::string call = kind + " " + path;
  if (number == first) disk().failed = call;
  const std::string_view lasts = setting("FAILING_FOR");
  const bool failing = number == first || (first > 0 && number > first && lasts == "all") ||
                       (lasts == "path" && call == disk().failed);

  const std::string line = (failing ? "!" : "") + call + "\n";
  const long log = syscall(SYS_openat, AT_FDCWD, std::string(setting("FAILING_LOG")).c_str(),
                           O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  syscall(SYS_write, log, line.data(), line.size());
  syscall(SYS_close, log);

  const bool stores = kind == "write" || kind == "fsync" || kind == "close" || kind == "create";
  errno = !failing ? before : first % 2 == 1 ? EIO : stores ? ENOSPC : ESTALE;
  return failing ? number : 0;
}

bool write_fails(int descriptor, off_t start) {
  const std::string path = path_of(descriptor);
  if (fails("write", path) != 0) return true;
  const std::lock_guard lock(disk().mutex);
  off_t& from = disk().unsynced_from.try_emplace(descriptor, start).first->second;
  from = std::min(from, start);
  return false;
}

bool has_unsynced(int descriptor) {
  const std::lock_guard lock(disk().mutex);
  return disk().unsynced_from.contains(descriptor);
}

bool flush_fails(const char* kind, int descriptor) {
  const bool failing = fails(kind, path_of(descriptor)) != 0;
  const int code = errno;
  const std::lock_guard lock(disk().mutex);
  if (const auto unsynced = disk().unsynced_from.extract(descriptor); unsynced && failing)
    syscall(SYS_ftruncate, descriptor, unsynced.mapped());
  errno = code;
  return failing;
}

// Every other rename that fails only once has in fact been done, as when NFS loses the reply.
template <class Rename>
int renamed(const char* to, const Rename& rename) {
  const long number = fails("rename", to);
  if (number == 0) return rename();
  const int code = errno;
  if (number % 2 == 0 && setting("FAILING_FOR") == "once") rename();
  errno = code;
  return -1;
}

mode_t mode_from(int flags, va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_from(flags, rest);
  va_end(rest);
  return fails("open", path) != 0 ? -1 : REAL(open)(path, flags, mode);
}

int openat(int folder, const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_from(flags, rest);
  va_end(rest);
  return fails("open", path_of(folder, name)) != 0 ? -1 : REAL(openat)(folder, name, flags, mode);
}

// These two catch a stream that goes round io/.
FILE* fopen(const char* path, const char* mode) {
  return fails("open", path) != 0 ? nullptr : REAL(fopen)(path, mode);
}
FILE* fopen64(const char* path, const char* mode) {
  return fails("open", path) != 0 ? nullptr : REAL(fopen64)(path, mode);
}

DIR* opendir(const char* path) { return fails("open", path) != 0 ? nullptr : REAL(opendir)(path); }

dirent* readdir(DIR* folder) {
  return fails("read", path_of(dirfd(folder))) != 0 ? nullptr : REAL(readdir)(folder);
}

int stat(const char* path, struct stat* out) noexcept {
  return fails("stat", path) != 0 ? -1 : REAL(stat)(path, out);
}
int lstat(const char* path, struct stat* out) noexcept {
  return fails("stat", path) != 0 ? -1 : REAL(lstat)(path, out);
}
int fstat(int descriptor, struct stat* out) noexcept {
  return fails("stat", path_of(descriptor)) != 0 ? -1 : REAL(fstat)(descriptor, out);
}

ssize_t read(int descriptor, void* out, size_t bytes) {
  return fails("read", path_of(descriptor)) != 0 ? -1 : REAL(read)(descriptor, out, bytes);
}
ssize_t pread(int descriptor, void* out, size_t bytes, off_t start) {
  return fails("read", path_of(descriptor)) != 0 ? -1 : REAL(pread)(descriptor, out, bytes, start);
}

ssize_t write(int descriptor, const void* data, size_t bytes) {
  // Signal handlers write to these, and may not take a lock.
  const bool is_stream = descriptor <= STDERR_FILENO;
  if (!is_stream && fails("write", path_of(descriptor)) != 0) return -1;
  return syscall(SYS_write, descriptor, data, bytes);
}
ssize_t pwrite(int descriptor, const void* data, size_t bytes, off_t start) {
  return write_fails(descriptor, start) ? -1 : REAL(pwrite)(descriptor, data, bytes, start);
}
int ftruncate(int descriptor, off_t bytes) noexcept {
  return fails("write", path_of(descriptor)) != 0 ? -1 : REAL(ftruncate)(descriptor, bytes);
}

// No test cuts the power, so none needs to wait for the real disk.
int fsync(int descriptor) { return flush_fails("fsync", descriptor) ? -1 : 0; }

int close(int descriptor) {
  const bool failing = flush_fails(has_unsynced(descriptor) ? "close" : "release", descriptor);
  const int code = errno;
  const int result = REAL(close)(descriptor);
  if (failing) errno = code;
  return failing ? -1 : result;
}

int rename(const char* from, const char* to) noexcept {
  return renamed(to, [&] { return REAL(rename)(from, to); });
}
int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  return renamed(to, [&] { return REAL(renameat2)(from_folder, from, to_folder, to, flags); });
}

int mkdir(const char* path, mode_t mode) noexcept {
  return fails("create", path) != 0 ? -1 : REAL(mkdir)(path, mode);
}
int symlink(const char* target, const char* path) noexcept {
  return fails("create", path) != 0 ? -1 : REAL(symlink)(target, path);
}
int unlinkat(int folder, const char* name, int flags) noexcept {
  return fails("remove", path_of(folder, name)) != 0 ? -1 : REAL(unlinkat)(folder, name, flags);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
