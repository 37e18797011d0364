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

  // A path that names nothing, or that this user may not read, leaves it closed.
  explicit Reader(fs::path path, Pipe pipe = Pipe::kDoNotWait);
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // The errno that left it closed, or 0.
  int refusal() const { return refusal_; }
  // Refuses a closed one; `what` names it ("the config"). Unless it is absent, that is an IoError.
  void require_open(std::string_view what) const;

  const fs::path& path() const { return path_; }
  // These three are from when it was opened.
  const struct stat& status() const { return status_; }
  int64_t size() const { return status_.st_size; }
  bool is_plain() const { return S_ISREG(status_.st_mode); }
  struct stat status_now() const;

  // Gives less than `count` only at the end of the file. A pipe must be read in order.
  int64_t read(int64_t start, int64_t count, void* out) const;
  // Has the kernel begin to fetch these bytes, and does not wait for them.
  void expect(int64_t start, int64_t count) const;

 private:
  void renew() const;

  fs::path path_;
  int descriptor_ = -1, refusal_ = 0;
  struct stat status_ {};
};

// Gives each line with its "\n", which only the last may lack. A file that is absent has none.
void for_each_line(const fs::path& path, const std::function<void(std::string_view)>& visit);

}  // namespace headroom::io
