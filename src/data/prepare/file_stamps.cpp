#include "data/prepare/file_stamps.h"

#include <algorithm>
#include <array>

#include "base/activity.h"
#include "base/checksum.h"
#include "base/units.h"
#include "io/names.h"

namespace headroom::data {
namespace {

constexpr int64_t kAllStampedFiles = 50'000;
constexpr int64_t kThenOneIn = 100;

uint64_t stamp_of(const fs::path& path) {
  const auto status = io::look_up(path);
  if (!status || !S_ISREG(status->st_mode)) return 0;
  const std::array<int64_t, 3> facts = {status->st_size, status->st_mtim.tv_sec,
                                        status->st_mtim.tv_nsec};
  return checksum(facts.data(), sizeof facts) | 1;
}

std::vector<uint64_t> load_stamps(const fs::path& file) {
  if (!io::exists(file)) return {};
  const std::string bytes = read_file(file, "the list of the audio's stamps", kGiB);
  std::vector<uint64_t> stamps(bytes.size() / sizeof(uint64_t));
  std::copy_n(bytes.data(), stamps.size() * sizeof(uint64_t),
              reinterpret_cast<char*>(stamps.data()));
  return stamps;
}

}  // namespace

FileStamps::FileStamps(const Sources& sources, const fs::path& earlier) {
  const std::vector<uint64_t> before = load_stamps(earlier);
  int64_t entries = 0, files = 0;
  for (const auto& source : sources) {
    fs::path written;
    bool changed = false;
    source->for_each([&](const Entry& entry) {
      const int64_t number = entries++;
      if (entry.problem) return;
      if (entry.audio.path == written) {
        if (changed) changes_.back().entries.end = entries;
        return;
      }
      written = entry.audio.path;
      changed = false;
      ++files;
      if (files > kAllStampedFiles && files % kThenOneIn != 0) return;
      const Activity activity("looking at " + entry.audio.path.string());
      const fs::path file = entry.found_audio().path;
      const uint64_t now = stamp_of(file);
      const uint64_t then = stamps_.size() < before.size() ? before[stamps_.size()] : now;
      changed = now != 0 && now != then;
      if (changed) changes_.push_back({{number, entries}, file});
      stamps_.push_back(now != 0 ? now : then);
    });
  }
}

void FileStamps::save(const fs::path& file) const {
  write_file(file,
             {reinterpret_cast<const char*>(stamps_.data()), stamps_.size() * sizeof(uint64_t)});
}

}  // namespace headroom::data
