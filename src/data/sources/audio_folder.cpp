#include "data/sources/audio_folder.h"

#include <algorithm>
#include <array>
#include <set>

#include <map>
#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "data/sources/paths.h"
#include "data/sources/record.h"
#include "data/sources/source_context.h"
#include "io/names.h"

namespace headroom::data {
namespace {

bool has_audio_extension(const fs::path& path) {
  constexpr std::array kExtensions = {".wav",  ".flac", ".mp3",  ".ogg", ".oga",  ".opus",
                                      ".m4a",  ".aac",  ".webm", ".mp4", ".sph",  ".aif",
                                      ".aiff", ".au",   ".caf",  ".w64", ".rf64", ".m4b",
                                      ".mka",  ".mkv",  ".mov",  ".wma", ".amr",  ".3gp"};
  return std::ranges::count(kExtensions, ascii_lower(path.extension().string())) > 0;
}

class AudioFolder : public Source {
 public:
  AudioFolder(const fs::path& folder, std::shared_ptr<SourceContext> context)
      : Source(folder, std::move(context)) {
    std::set<fs::path> entered;
    add_files("", entered);
    std::vector<std::string> kinds;
    kinds.reserve(ignored_.size());
    for (const auto& [extension, count] : ignored_)
      kinds.push_back(fmt::format("{} *{}", count, extension));
    if (!kinds.empty() && !is_empty())
      log::info("{}: these files are not taken for audio: {:.300}", folder.string(),
                join(kinds, ", "));
  }

  bool is_empty() const { return files_.empty(); }
  std::vector<fs::path> search_folders() const override { return {fs::absolute(path())}; }

 protected:
  void list(const Visit& visit) const override {
    for (const File& file : files_) {
      visit(described(path() / file.name, 1, [&](Entry& entry) {
        entry.audio.path = file.name;
        entry.id = fs::path(file.name).replace_extension();
        entry.lacks_text = !file.has_text;
        try {
          if (file.has_text) entry.text = read_transcript(text_file(path() / file.name));
        } catch (const BadInput&) {
          if (context().options.transcripts != SourceOptions::Transcripts::kUnused) throw;
          entry.remark = "had a .txt file that is no transcript, which was ignored";
        }
      }));
    }
  }
  std::string transcript_advice() const override {
    return "Put it in a .txt file of the same name.";
  }
  std::vector<fs::path> listings() const override { return {}; }

  uint64_t checksum_of_names() const override {
    uint64_t sum = 0;
    list([&](const Entry& entry) {
      sum = headroom::checksum(fmt::format("{} {} {}", sum, entry.audio.path.string(), entry.text));
    });
    return sum;
  }

 private:
  struct File {
    std::string name;  // Within the folder.
    bool has_text;
  };

  static fs::path text_file(fs::path audio) { return audio.replace_extension(".txt"); }

  // A link may lead to a folder that has been entered already.
  void add_files(const fs::path& within, std::set<fs::path>& entered) {
    if (!entered.insert(io::resolved(fs::absolute(path() / within / "."))).second) return;
    const std::vector<fs::path> contents = contents_of_folder(path() / within);
    const std::set<fs::path> present(contents.begin(), contents.end());
    for (const fs::path& each : contents) {
      if (has_audio_extension(each)) {
        files_.push_back({within / each.filename(), present.contains(text_file(each))});
      } else if (each.extension() != ".txt") {
        if (is_folder(each)) {
          add_files(within / each.filename(), entered);
        } else {
          ++ignored_[each.extension()];
        }
      }
    }
  }

  std::vector<File> files_;
  std::map<std::string, int64_t> ignored_;  // By extension.
};

}  // namespace

std::unique_ptr<Source> open_audio_folder(const fs::path& folder,
                                          std::shared_ptr<SourceContext> context) {
  auto source = std::make_unique<AudioFolder>(folder, std::move(context));
  return source->is_empty() ? nullptr : std::move(source);
}

}  // namespace headroom::data
