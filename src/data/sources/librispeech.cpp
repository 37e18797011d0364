#include "data/sources/librispeech.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "data/sources/kaldi/keyed_file.h"
#include "data/sources/paths.h"

namespace headroom::data {
namespace {

constexpr int kLevelsInSplit = 2;  // Speakers, then chapters.

bool is_transcript(const fs::path& path) { return path.native().ends_with(".trans.txt"); }

// Collects the transcript files, and the folders that have audio but no transcript file.
void find_chapters(const fs::path& folder, int levels, std::vector<fs::path>& transcripts,
                   std::vector<fs::path>& untranscribed) {
  const size_t before = transcripts.size();
  bool has_audio = false;
  for (const fs::path& path : contents_of_folder(folder)) {
    if (is_transcript(path)) {
      transcripts.push_back(path);
    } else if (path.extension() == ".flac") {
      has_audio = true;
    } else if (levels > 0 && is_folder(path)) {
      find_chapters(path, levels - 1, transcripts, untranscribed);
    }
  }
  if (has_audio && transcripts.size() == before) untranscribed.push_back(folder);
}

class LibriSpeech : public Source {
 public:
  LibriSpeech(const fs::path& path, std::shared_ptr<SourceContext> context,
              std::vector<fs::path> transcripts, std::vector<fs::path> untranscribed)
      : Source(path, std::move(context)),
        transcripts_(std::move(transcripts)),
        untranscribed_(std::move(untranscribed)) {}

  void list(const Visit& visit) const override {
    for (const fs::path& transcript : transcripts_) list_chapter(transcript, visit);
    for (const fs::path& folder : untranscribed_) {
      visit(described(folder, 0, [](Entry&) {
        reject("missing transcript", "this folder has audio and no *.trans.txt. Copy it again.");
      }));
    }
  }

  std::vector<fs::path> search_folders() const override {
    return {folder_of(transcripts_.front())};
  }

 protected:
  std::vector<fs::path> listings() const override { return transcripts_; }

 private:
  void list_chapter(const fs::path& transcript, const Visit& visit) const {
    const KeyedFile without_repeats(transcript);
    const fs::path folder = folder_of(transcript);
    const std::vector<fs::path> listed = contents_of_folder(folder);
    const std::set<fs::path> files(listed.begin(), listed.end());
    io::TextFile file(transcript);
    while (const auto line = next_keyed_line(file)) {
      visit(described(transcript, line->line.number, [&](Entry& entry) {
        line->line.check();
        entry.id = line->key;
        entry.text = line->value;
        // Corpora in this layout come in other formats too.
        entry.audio.path = folder / (line->key + ".flac");
        for (const char* extension : {".flac", ".wav", ".opus", ".ogg", ".mp3"}) {
          if (!files.contains(folder / (line->key + extension))) continue;
          entry.audio.path.replace_extension(extension);
          break;
        }
      }));
    }
  }

  std::vector<fs::path> transcripts_, untranscribed_;
};

}  // namespace

std::unique_ptr<Source> open_librispeech(const fs::path& path,
                                         std::shared_ptr<SourceContext> context) {
  std::vector<fs::path> transcripts, untranscribed;
  if (is_folder(path)) {
    find_chapters(path, kLevelsInSplit + 1, transcripts, untranscribed);
  } else if (is_transcript(path)) {
    transcripts = {path};
  }
  if (transcripts.empty()) return nullptr;

  std::set<std::string> splits;
  for (const fs::path& transcript : transcripts) {
    const fs::path within = transcript.lexically_relative(path);
    if (std::distance(within.begin(), within.end()) > kLevelsInSplit + 1) {
      splits.insert(path / *within.begin());
    }
  }
  if (splits.size() > 1) {
    refuse("{}: this folder has several splits, which should not be mixed. Give some of {}.",
           path.string(), join({splits.begin(), splits.end()}, ", "));
  }
  return std::make_unique<LibriSpeech>(path, std::move(context), std::move(transcripts),
                                       std::move(untranscribed));
}

}  // namespace headroom::data
