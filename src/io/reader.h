#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "io/retry.h"

namespace headroom::io {

// An open file, which any number of threads may read at once.
class Reader {
 public:
  enum class Pipe { kDoNotWait, kWaitForWriter };

  // If the path does not exist or this user may not read it, the Reader stays closed.
  explicit Reader(fs::path path, Pipe pipe = Pipe::kDoNotWait);
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // The errno of the failed open, or 0 if the file is open.
  int refusal() const { return refusal_; }
  // Refuses a file that did not open; `what` names it in the message ("the config"). The error is
  // an IoError unless the file is simply missing.
  void require_open(std::string_view what) const;

  const fs::path& path() const { return path_; }
  // These three describe the file as it was when it was opened.
  const struct stat& status() const { return status_; }
  int64_t size() const { return status_.st_size; }
  bool is_plain() const { return S_ISREG(status_.st_mode); }
  struct stat status_now() const;

  // Gives less than `count` only at the end of the file. A pipe must be read in order.
  int64_t read(int64_t start, int64_t count, void* out) const;
  // Asks the kernel to prefetch these bytes, and does not wait for them.
  void expect(int64_t start, int64_t count) const;

 private:
  void renew() const;

  fs::path path_;
  int descriptor_ = -1, refusal_ = 0;
  struct stat status_ {};
};

// Visits each line, including its "\n", which only the last line may lack. A missing file has no
// lines.
void for_each_line(const fs::path& path, const std::function<void(std::string_view)>& visit);

}  // namespace headroom::io
