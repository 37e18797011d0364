#include "io/reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace headroom::io {

Reader::Reader(fs::path path, Pipe pipe) : path_(std::move(path)) {
  const int flags = O_RDONLY | O_CLOEXEC | (pipe == Pipe::kDoNotWait ? O_NONBLOCK : 0);
  refusal_ = attempt("open", path_, [&] {
    descriptor_ = ::open(path_.c_str(), flags);
    if (descriptor_ < 0) return errno;
    const int code = code_of(fstat(descriptor_, &status_));
    if (code != 0) ::close(std::exchange(descriptor_, -1));
    return code;
  });
}

// Nothing was written, so a failure to close loses nothing.
Reader::~Reader() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void Reader::require_open(std::string_view what) const {
  if (refusal_ == 0) return;
  const std::string message = fmt::format("{}: cannot read {}: {}. Check the path.", path_.string(),
                                          what, std::strerror(refusal_));
  if (means_absent(refusal_)) throw Error(ExitStatus::kRefused, message);
  throw IoError(ExitStatus::kRefused, message);
}

// Reopens the file, because a descriptor stays bad once NFS has lost its handle or Lustre has
// evicted the host. The new descriptor takes the old one's number, so other threads need no lock.
void Reader::renew() const {
  if (!is_plain()) return;
  const int fresh = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fresh < 0) return;
  struct stat now {};
  if (fstat(fresh, &now) == 0 && now.st_ino == status_.st_ino && now.st_size == status_.st_size &&
      now.st_mtime == status_.st_mtime) {
    dup3(fresh, descriptor_, O_CLOEXEC);
  }
  ::close(fresh);
}

struct stat Reader::status_now() const {
  struct stat now {};
  bool has_tried = false;
  insist("look up", path_, [&] {
    if (std::exchange(has_tried, true)) renew();
    return code_of(fstat(descriptor_, &now));
  });
  return now;
}

int64_t Reader::read(int64_t start, int64_t count, void* out) const {
  int64_t done = 0;
  bool has_tried = false;
  insist("read", path_, [&] {
    if (std::exchange(has_tried, true)) renew();
    while (done < count) {
      char* const next = static_cast<char*>(out) + done;
      const ssize_t got = is_plain() ? pread(descriptor_, next, count - done, start + done)
                                     : ::read(descriptor_, next, count - done);
      if (got <= 0) return code_of(got);
      done += got;
    }
    return 0;
  });
  return done;
}

void Reader::expect(int64_t start, int64_t count) const {
  posix_fadvise(descriptor_, start, count, POSIX_FADV_WILLNEED);
}

void for_each_line(const fs::path& path, const std::function<void(std::string_view)>& visit) {
  const Reader file(path);
  if (means_absent(file.refusal())) return;
  file.require_open("it");
  std::string block(size_t{1} << 16, '\0'), line;
  for (int64_t done = 0, got = std::ssize(block); got == std::ssize(block); done += got) {
    got = file.read(done, std::ssize(block), block.data());
    std::string_view rest(block.data(), got);
    for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; line.clear()) {
      visit(line += rest.substr(0, end + 1));
      rest.remove_prefix(end + 1);
    }
    line += rest;
  }
  if (!line.empty()) visit(line);
}

}  // namespace headroom::io
