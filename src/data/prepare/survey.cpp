#include "data/prepare/survey.h"

#include <optional>

#include "base/text.h"
#include "io/names.h"

namespace headroom::data {

Survey::Survey(const Sources& sources) {
  for (const auto& source : sources) add(*source);
}

void Survey::add(const Source& source) {
  const int64_t entries_before = entries;
  const size_t features_before = features.size();
  std::optional<Entry> first;
  bool any_found = false;
  source.for_each([&](const Entry& entry) {
    ++entries;
    broken += entry.problem.has_value();
    if (entry.problem) return;
    if (!first) first = entry;
    any_found = any_found || io::look_up(entry.found_audio().path);
    try {
      if (entry.load_features && features.size() == features_before) {
        features.emplace_back(entry, entry.load_features());
      }
    } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): it is reported when it is read.
    }
  });
  if (entries == entries_before) {
    refuse("{}: this has no entries. List an utterance on each line.", source.path().string());
  }
  if (!first || any_found) return;

  std::vector<std::string> folders;
  for (const fs::path& folder : source.search_folders()) folders.push_back(folder.string());
  refuse(
      "{}:{}: cannot find {}, nor any other audio file of this manifest. Relative paths were tried "
      "in {}. Correct the paths, or put the manifest where they start.",
      first->file, first->line, first->audio.path.string(), join(folders, " and in "));
}

}  // namespace headroom::data
