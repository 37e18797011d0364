#include "data/sources/source.h"

#include <algorithm>
#include <cstdlib>

#include "base/unicode.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"
#include "io/path_spelling.h"
#include "io/retry.h"
#include "io/text_file.h"

namespace headroom::data {
namespace {

// Windows has backslashes, and macOS decomposes the accents in names.
fs::path respelt(const fs::path& folder, std::string written) {
  std::ranges::replace(written, '\\', '/');
  return as_spelt_on_disk(folder / written);
}

bool has_one_spelling(const std::string& path) {
  return std::all_of(path.begin(), path.end(),
                     [](unsigned char c) { return c < 0x80 && c != '\\'; });
}

}  // namespace

AudioSpan Entry::found_audio() const {
  AudioSpan found = audio;
  found.path = source->find(audio.path);
  return found;
}

std::optional<AudioSpan> Entry::in_own_file() const {
  if (!make_audio && !load_features) return found_audio();
  std::optional<AudioSpan> found = plain_audio;
  if (found) found->path = source->find(found->path);
  return found;
}

bool Source::needs_transcripts() const {
  const SourceOptions::Transcripts use = context_->options.transcripts;
  if (use != SourceOptions::Transcripts::kUnknown) return use == SourceOptions::Transcripts::kUsed;
  if (has_transcripts_) return *has_transcripts_;
  struct SearchResult {};
  try {
    list([](const Entry& entry) {
      if (!entry.problem && !entry.lacks_text) throw SearchResult{};
    });
    return has_transcripts_.emplace(false);
  } catch (const SearchResult&) {
    return has_transcripts_.emplace(true);
  }
}

void Source::for_each(const Visit& visit) const {
  list([&](Entry entry) {
    if (!entry.problem && entry.lacks_text && needs_transcripts())
      entry.problem.emplace("missing transcript", "there is no transcript. " + transcript_advice());
    visit(std::move(entry));
  });
}

uint64_t Source::checksum() const {
  auto sum = static_cast<uint64_t>(context_->options.text_case) + checksum_of_names();
  for (const fs::path& listing : listings()) sum = io::TextFile(listing).checksum(sum);
  return sum;
}

fs::path Source::find(const fs::path& written) const {
  const char* home = std::getenv("HOME");
  if (home != nullptr && written.native().starts_with("~/")) {
    return find(fs::absolute(home) / written.native().substr(2));
  }
  const bool is_plain = has_one_spelling(written.native());
  if (written.is_absolute() && is_plain) return written;
  const std::vector<fs::path> folders = search_folders();
  for (const fs::path& folder : folders) {
    if (fs::path place = folder / written; is_there(place)) return place;
    if (is_plain) continue;
    if (fs::path place = respelt(folder, written); is_there(place)) return place;
  }
  return folders.front() / written;
}

bool Source::can_find(const fs::path& written) const { return is_there(find(written)); }

Entry Source::described(const fs::path& file, int64_t line,
                        const std::function<void(Entry&)>& describe) const {
  Entry entry{.source = this, .file = file, .line = line};
  try {
    describe(entry);
  } catch (const BadInput& problem) {
    entry.problem = problem;
    return entry;
  } catch (const IoError& error) {
    throw IoError(error.status(), fmt::format("{}:{}: {}", entry.file, entry.line, error.what()));
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("{}:{}: {}", entry.file, entry.line, error.what()));
  }
  using enum SourceOptions::TextCase;
  if (context_->options.text_case == kLower) entry.text = in_lower_case(entry.text);
  if (context_->options.text_case == kUpper) entry.text = in_upper_case(entry.text);
  entry.text = normalize_text(entry.text);
  entry.id = to_nfc(entry.id);
  entry.language = normalize_text(entry.language);
  return entry;
}

}  // namespace headroom::data
