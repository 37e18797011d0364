#include "data/sources/audio_folder.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/checksum.h"
#include "base/text.h"
#include "data/sources/paths.h"
#include "data/sources/record.h"
#include "io/names.h"

namespace headroom::data {
namespace {

bool has_audio_extension(const fs::path& path) {
  constexpr std::array kExtensions = {".wav",  ".flac", ".mp3",  ".ogg", ".oga", ".opus",
                                      ".m4a",  ".aac",  ".webm", ".mp4", ".sph", ".aif",
                                      ".aiff", ".au",   ".caf",  ".w64", ".rf64"};
  return std::ranges::count(kExtensions, ascii_lower(path.extension().string())) > 0;
}

class AudioFolder : public Source {
 public:
  AudioFolder(const fs::path& folder, std::shared_ptr<SourceContext> context)
      : Source(folder, std::move(context)) {
    std::set<fs::path> entered;
    add_files("", entered);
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
        if (file.has_text) entry.text = read_transcript(text_file(path() / file.name));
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
      } else if (each.extension() != ".txt" && is_folder(each)) {
        add_files(within / each.filename(), entered);
      }
    }
  }

  std::vector<File> files_;
};

}  // namespace

std::unique_ptr<Source> open_audio_folder(const fs::path& folder,
                                          std::shared_ptr<SourceContext> context) {
  auto source = std::make_unique<AudioFolder>(folder, std::move(context));
  return source->is_empty() ? nullptr : std::move(source);
}

}  // namespace headroom::data
