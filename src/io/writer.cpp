#include "io/writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace headroom::io {

Writer::Writer(fs::path path, Mode mode) : path_(std::move(path)) {
  const int flags = O_RDWR | O_CLOEXEC | (mode == Mode::kKeepIfThere ? 0 : O_CREAT) |
                    (mode == Mode::kEmpty ? O_TRUNC : 0);
  descriptor_ = static_cast<int>(checked(TEMP_FAILURE_RETRY(::open(path_.c_str(), flags, 0666))));
}

Writer::~Writer() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

int64_t Writer::checked(int64_t result) const {
  if (result < 0) throw WriteError(path_, errno);
  return result;
}

void Writer::write_at(int64_t start, std::string_view bytes) {
  for (position_ = start; !bytes.empty();) {
    const int64_t written =
        checked(TEMP_FAILURE_RETRY(pwrite(descriptor_, bytes.data(), bytes.size(), position_)));
    if (written == 0) throw WriteError(path_, ENOSPC);
    position_ += written;
    bytes.remove_prefix(written);
  }
}

void Writer::resize(int64_t bytes) { checked(TEMP_FAILURE_RETRY(ftruncate(descriptor_, bytes))); }

int64_t Writer::read_back(int64_t start, int64_t count, char* out) const {
  int64_t done = 0;
  for (int64_t got = 1; got > 0 && done < count; done += got)
    got = checked(TEMP_FAILURE_RETRY(pread(descriptor_, out + done, count - done, start + done)));
  return done;
}

uint64_t Writer::inode() const {
  struct stat status {};
  checked(fstat(descriptor_, &status));
  return status.st_ino;
}

void Writer::sync() const {
  // A file system that has no way to flush says so with EINVAL.
  if (fsync(descriptor_) != 0 && errno != EINVAL) throw WriteError(path_, errno);
}

void Writer::close() { checked(::close(std::exchange(descriptor_, -1))); }

void Writer::sync_and_close() {
  sync();
  close();
}

}  // namespace headroom::io
