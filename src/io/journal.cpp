#include "io/journal.h"

#include <cerrno>

#include "base/log.h"
#include "base/units.h"

namespace headroom::io {
namespace {

constexpr int64_t kUsualHeldBytes = kMiB, kMostHeldBytes = 16 * kMiB;

}  // namespace

Journal::Journal(fs::path path, int64_t kept_bytes, Patience patience)
    : path_(std::move(path)), patience_(patience), safe_bytes_(kept_bytes) {
  const auto open = [&] {
    file_ = std::make_shared<Writer>(path_, Writer::Mode::kKeep);
    inode_ = file_->inode();
    file_->resize(kept_bytes);
  };
  until_written(path_, open, patience_);
}

Journal::~Journal() {
  try {
    if (!held_.empty()) sync(Patience::kBrief);
  } catch (const IoError& error) {
    log::warn("{} The file may lack its last entries.", error.what());
  }
}

void Journal::append(std::string_view bytes) {
  std::unique_lock lock(mutex_);
  held_ += bytes;
  const int64_t held = std::ssize(held_);
  lock.unlock();
  if (held > kMostHeldBytes) return sync();
  try {
    until_written(
        path_, [&] { write_held(); }, Patience::kBrief);
    if (held > kUsualHeldBytes) sync(Patience::kBrief);
  } catch (const IoError&) {
    return;  // The bytes stay in `held_`, and a later call writes them.
  }
}

void Journal::flush() {
  until_written(
      path_, [&] { write_held(); }, patience_);
}

void Journal::sync(Patience patience) {
  until_written(
      path_, [&] { sync_held(); }, patience);
}

void Journal::forget_writes() {
  file_.reset();
  written_ = 0;
}

void Journal::write_held() {
  const std::lock_guard lock(mutex_);
  if (written_ == held_.size()) return;
  try {
    if (!file_) {
      file_ = std::make_shared<Writer>(path_, Writer::Mode::kKeepIfThere);
      // If another file has replaced ours under the same name, do not write to it.
      if (file_->inode() != inode_) throw WriteError(path_, ENOENT);
    }
    file_->write_at(safe_bytes_ + static_cast<int64_t>(written_),
                    std::string_view(held_).substr(written_));
    written_ = held_.size();
  } catch (const WriteError&) {
    forget_writes();
    throw;
  }
}

void Journal::sync_held() {
  const std::lock_guard one_at_a_time(sync_mutex_);
  write_held();
  std::unique_lock lock(mutex_);
  if (held_.empty()) return;
  const std::shared_ptr<Writer> file = file_;
  const size_t bytes = written_;
  lock.unlock();
  try {
    if (file) file->sync();
  } catch (const WriteError&) {
    lock.lock();
    forget_writes();
    throw;
  }
  lock.lock();
  if (!file || file != file_) throw WriteError(path_, EIO);  // An append has failed meanwhile.
  safe_bytes_ += static_cast<int64_t>(bytes);
  held_.erase(0, bytes);
  written_ -= bytes;
}

}  // namespace headroom::io
