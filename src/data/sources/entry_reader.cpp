#include "data/sources/entry_reader.h"

#include "base/activity.h"

namespace headroom::data {

Content EntryReader::read(const Entry& entry, double most_seconds) {
  if (entry.problem) throw *entry.problem;
  const Activity activity(
      fmt::format("reading {}, for {}:{}", entry.audio.path.string(), entry.file, entry.line));
  if (entry.load_features) return entry.load_features();
  if (const auto file = most_seconds > 0 ? entry.in_own_file() : std::nullopt)
    return audio_.read_part(*file, {0, most_seconds});
  return entry.make_audio ? entry.make_audio(audio_) : audio_.read(entry.found_audio());
}

}  // namespace headroom::data
