#include "io/byte_range.h"

#include <algorithm>
#include <cstring>

#include "base/bad_input.h"
#include "io/git_lfs.h"
#include "io/reader.h"

namespace headroom::io {

ByteRange::ByteRange(const fs::path& path, const char* reason)
    : file_(std::make_shared<Reader>(path)), name_(path.string()), size_(file_->size()) {
  if (file_->refusal() != 0) {
    reject(reason, "cannot open {:.400}: {}. Check the path.", name_,
           std::strerror(file_->refusal()));
  }
  if (!file_->is_plain()) {
    reject(reason, "{} is not a plain file. Check the path.", name_);
  }
  constexpr int64_t kLargestPointer = 1024;
  if (size_ <= kLargestPointer && is_lfs_pointer(contents())) {
    reject("Git LFS pointer", "{} {}", name_, kLfsAdvice);
  }
}

std::string ByteRange::identity() const {
  const struct stat& status = file_->status();
  return fmt::format("{} {} {}.{} {} {}", status.st_dev, status.st_ino, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec, start_, size_);
}

ByteRange ByteRange::part(int64_t start, int64_t size, std::string name) const {
  ByteRange part = *this;
  start = std::clamp<int64_t>(start, 0, size_);
  part.start_ += start;
  part.size_ = std::clamp<int64_t>(size, 0, size_ - start);
  part.name_ = std::move(name);
  return part;
}

int64_t ByteRange::read(int64_t start, int64_t count, char* out) const {
  if (start < 0) return 0;
  count = std::min(count, size_ - start);
  if (count <= 0) return 0;
  if (file_->read(start_ + start, count, out) < count) {
    throw IoError(ExitStatus::kFault,
                  fmt::format("{} became shorter while it was read. Run the same command again "
                              "once nothing writes to it.",
                              name_));
  }
  return count;
}

std::string ByteRange::read(int64_t start, int64_t count) const {
  if (start < 0 || start >= size_ || count <= 0) return {};
  std::string bytes(std::min(count, size_ - start), '\0');
  bytes.resize(read(start, std::ssize(bytes), bytes.data()));
  return bytes;
}

}  // namespace headroom::io
