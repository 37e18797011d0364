#include "data/sources/fairseq_manifest.h"

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "base/unicode.h"
#include "data/sources/audio_place.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"
#include "io/names.h"
#include "io/text_file.h"

namespace headroom::data {
namespace {

struct ManifestRow {
  std::string path;
  int64_t samples;  // 0 if it is not stated.
};

std::optional<ManifestRow> row_of(std::string_view line) {
  line = trim(line);
  const size_t tab = line.find('\t');
  if (tab == std::string_view::npos) return std::nullopt;
  const auto samples = number_in(trim(line.substr(tab)), "", "");
  if (!samples) return std::nullopt;
  return ManifestRow{std::string(trim(line.substr(0, tab))), *samples};
}

// For a list that was written by hand, with a space before the count or with no count.
ManifestRow loose_row_of(std::string_view line) {
  line = trim(line);
  const size_t space = std::min(line.find_last_of(" \t"), line.size());
  const auto samples = number_in(trim(line.substr(space)), "", "");
  return {std::string(samples ? trim(line.substr(0, space)) : line), samples.value_or(0)};
}

// Whether a manifest's first line is a row and not the root folder. If the path does not exist, its
// extension decides.
bool is_loose_row(std::string_view line, const fs::path& folder) {
  const fs::path path = folder / loose_row_of(line).path;
  if (is_there(path)) return !is_folder(path);
  constexpr std::array kExtensions{".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".m4a"};
  return std::ranges::count(kExtensions, ascii_lower(path.extension().string())) > 0;
}

// Converts fairseq's letter labels, such as "H I | Y O U |", to words.
std::string words_of_letters(std::string letters) {
  std::erase_if(letters, [](char c) { return c == ' ' || c == '\t'; });
  std::replace(letters.begin(), letters.end(), '|', ' ');
  return letters;
}

// A transcript file, with one line for each row of the manifest. Blank lines are skipped if the
// other lines match the rows in number. Otherwise a blank line is an empty transcript.
class Labels {
 public:
  Labels(const fs::path& path, const fs::path& manifest, int64_t rows) : path_(path), file_(path) {
    int64_t lines = 0, filled = 0, last_filled = 0;
    for (io::TextFile file(path); const auto line = file.next_line();) {
      lines = line->number;
      if (!line->is_blank()) ++filled, last_filled = lines;
    }
    skips_blanks_ = filled == rows;
    if (skips_blanks_ || (last_filled <= rows && rows <= lines)) return;
    refuse(
        "{} lists {} utterances, and {} has {} lines. They are matched by their order alone, so "
        "make both again.",
        manifest.string(), rows, path.string(), last_filled > rows ? last_filled : lines);
  }

  io::Line next() {
    return (skips_blanks_ ? file_.next_filled_line() : file_.next_line()).value_or(io::Line{});
  }

  void describe(const io::Line& line, Entry& entry) const {
    try {
      line.check();
    } catch (const BadInput&) {
      entry.file = path_;
      entry.line = line.number;
      throw;
    }
    entry.text = path_.extension() == ".ltr" ? words_of_letters(line.text) : line.text;
  }

 private:
  fs::path path_;
  io::TextFile file_;
  bool skips_blanks_;
};

class FairseqManifest : public Source {
 public:
  FairseqManifest(const fs::path& path, std::shared_ptr<SourceContext> context, bool is_loose)
      : Source(path, std::move(context)), is_loose_(is_loose) {
    const io::Line first = io::TextFile(path).next_filled_line().value_or(io::Line{});
    has_root_ = is_loose ? !is_loose_row(first.text, folder_of(path)) : !is_fairseq_row(first.text);
    const fs::path root = has_root_ ? trim(first.text) : "";
    for (const fs::path& folder : recipe_folders(folder_of(path))) add_folder(folder / root);
    add_folder(folder_of(path));  // For a corpus that has moved with its manifest.
  }

  void list(const Visit& visit) const override {
    int64_t rows = 0;
    for (io::TextFile file = open_rows(); file.next_filled_line();) ++rows;
    std::optional<Labels> labels;
    for (const fs::path& file : label_files()) labels.emplace(file, path(), rows);

    const int rate = usual_rate();
    for (io::TextFile file = open_rows(); const auto line = file.next_filled_line();) {
      const io::Line label = labels ? labels->next() : io::Line{};
      visit(described(path(), line->number, [&](Entry& entry) {
        describe(*line, rate, entry);
        entry.lacks_text = !labels;
        if (labels) labels->describe(label, entry);
      }));
    }
  }

  std::vector<fs::path> search_folders() const override { return folders_; }

  bool finds_an_early_file() const {
    constexpr int kRowsTried = 8;
    io::TextFile rows = open_rows();
    for (int row = 0; row < kRowsTried; ++row) {
      const std::optional<io::Line> line = rows.next_filled_line();
      if (!line || !is_utf8(line->text)) break;
      if (io::is_file(find(loose_row_of(line->text).path))) return true;
    }
    return false;
  }

 protected:
  std::string transcript_advice() const override {
    return "Put a .wrd, .ltr or .phn file of the same name beside this one.";
  }
  std::vector<fs::path> listings() const override {
    std::vector<fs::path> files = label_files();
    files.push_back(path());
    return files;
  }

 private:
  void add_folder(const fs::path& folder) {
    if (std::count(folders_.begin(), folders_.end(), folder) == 0) folders_.push_back(folder);
  }

  io::TextFile open_rows() const {
    io::TextFile file(path());
    if (has_root_) file.next_filled_line();
    return file;
  }

  // The line count of each of these files is checked against the manifest, but only the last file
  // supplies the transcripts.
  std::vector<fs::path> label_files() const {
    std::vector<fs::path> files;
    fs::path stem = path();
    if (stem.extension() == ".gz") stem.replace_extension();
    for (const char* extension : {".ltr", ".wrd"}) {
      if (is_there(stem.replace_extension(extension))) files.push_back(stem);
    }
    const bool wants_text = context().options.transcripts != SourceOptions::Transcripts::kUnused;
    if (files.empty() && wants_text && is_there(stem.replace_extension(".phn")))
      files.push_back(stem);
    return files;
  }

  // Rows give a number of samples but no sample rate. fairseq allows only one rate per manifest, so
  // the rate of the first readable file is used to estimate durations for scheduling the work.
  // Returns 0 if none of the first files can be read.
  int usual_rate() const {
    constexpr int kRowsTried = 8;
    const std::lock_guard lock(mutex_);
    if (rate_) return *rate_;
    rate_ = 0;
    io::TextFile file = open_rows();
    for (int tried = 0; tried < kRowsTried && rate_ == 0; ++tried) {
      const io::Line line = file.next_filled_line().value_or(io::Line{});
      described(path(), line.number, [&](Entry& entry) {
        describe(line, 0, entry);
        AudioReader reader;
        rate_ = entry.make_audio(reader).sample_rate;
      });
    }
    return rate_.value_or(0);
  }

  void describe(const io::Line& line, int rate, Entry& entry) const {
    line.check();
    const std::optional<ManifestRow> row = is_loose_ ? loose_row_of(line.text) : row_of(line.text);
    if (!row) reject("bad field", "this is not a path, a tab and a count of samples. Correct it.");
    const std::optional<FilePart> part = file_part_in(row->path);
    const AudioPlace place = part ? in_part_of_file(*this, part->file, part->start, part->size)
                                  : in_file(*this, row->path);
    entry.audio.path = place.needs;
    entry.id = default_id(entry.audio) + (part ? fmt::format(":{}", part->start) : "");
    if (rate > 0) entry.audio.duration = static_cast<double>(row->samples) / rate;
    entry.plain_audio = place.as_plain({});
    entry.make_audio = [place, stated = row->samples](AudioReader& reader) {
      Audio audio = place.read(reader, {});
      audio.ended_early =
          stated - std::ssize(audio.samples) > samples_in(kEndToleranceSeconds, audio.sample_rate);
      return audio;
    };
  }

  bool is_loose_, has_root_;
  std::vector<fs::path> folders_;
  mutable std::mutex mutex_;
  mutable std::optional<int> rate_;
};

}  // namespace

bool is_fairseq_row(std::string_view line) { return row_of(line).has_value(); }

std::unique_ptr<Source> open_fairseq_manifest(const fs::path& path,
                                              std::shared_ptr<SourceContext> context) {
  return std::make_unique<FairseqManifest>(path, std::move(context), false);
}

std::unique_ptr<Source> open_loose_fairseq_manifest(const fs::path& path,
                                                    std::shared_ptr<SourceContext> context) {
  auto manifest = std::make_unique<FairseqManifest>(path, std::move(context), true);
  return manifest->finds_an_early_file() ? std::move(manifest) : nullptr;
}

}  // namespace headroom::data
