#include "data/sources/kaldi/kaldi_folder.h"

#include <sstream>

#include "base/text.h"
#include "data/sources/audio_place.h"
#include "data/sources/kaldi/ark_place.h"
#include "data/sources/kaldi/keyed_file.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"

namespace headroom::data {
namespace {

// How many lines of wav.scp are tried to see whether the audio is available.
constexpr int kRecordingsTried = 16;

double seconds_in(const std::string& word) {
  const std::optional<double> seconds = parse_number(word);
  if (!seconds || *seconds < 0) {
    reject("bad field", "`{:.60}` is not a time. Give seconds, 0 or more, such as 1.5.", word);
  }
  return *seconds;
}

struct KaldiSegment {
  explicit KaldiSegment(const std::string& text) {
    std::istringstream words(text);
    std::string start, end, channel, more;
    words >> recording >> start >> end >> channel >> more;
    if (end.empty() || !more.empty()) {
      reject("bad field", "this is not a segment. Write UTTERANCE RECORDING START END [CHANNEL].");
    }
    recording = KeyedLine({.text = recording}).key;
    span.offset = seconds_in(start);
    if (parse_number(end) != -1) {
      span.duration = seconds_in(end) - span.offset;
      if (span.duration <= 0) {
        reject("bad field", "the segment ends at {} s and starts at {} s. Correct it.", end, start);
      }
    }
    if (channel.empty()) return;
    const int64_t number = number_in(channel, "", "").value_or(-1);
    if (number < 0 || number > INT16_MAX) {
      reject("bad field", "`{:.60}` is not a channel. Give its number, counting from 0.", channel);
    }
    span.channel = static_cast<int>(number);
  }

  std::string recording;
  AudioSpan span{.exact = true};
};

// Parses the line that another file of the folder has for an entry. If parsing throws, the entry's
// file and line are left pointing at that line, for the error message.
template <class Parse>
auto parse_joined(const KeyedFile& file, const KeyedLine& line, Entry& entry, const Parse& parse) {
  std::string own_file = std::exchange(entry.file, file.path());
  const int64_t own_line = std::exchange(entry.line, line.line.number);
  line.line.check();
  auto parsed = parse(line.value);
  entry.file = std::move(own_file);
  entry.line = own_line;
  return parsed;
}

class KaldiFolder : public Source {
 public:
  KaldiFolder(const fs::path& folder, std::shared_ptr<SourceContext> context)
      : Source(folder, std::move(context)), reads_features_(prefers_features()) {}

  void list(const Visit& visit) const override {
    const bool has_segments = has("segments");
    KeyedFile utterances(path() / (reads_features_ ? "feats.scp"
                                   : has_segments  ? "segments"
                                                   : "wav.scp"));
    Joined joined{.texts = open_if("text", true),
                  .recordings = open_if("wav.scp", !reads_features_ && has_segments),
                  .segments = open_if("segments", reads_features_),
                  .durations = open_if("utt2dur", reads_features_ || !has_segments),
                  .frame_shift = reads_features_ ? frame_shift() : 0};
    io::TextFile file(utterances.path());
    while (const auto line = next_keyed_line(file)) {
      visit(described(utterances.path(), line->line.number,
                      [&](Entry& entry) { describe(*line, joined, entry); }));
    }
    if (joined.texts) list_texts_without_audio(utterances, visit);
  }

  bool gives_kaldi_features() const override { return reads_features_; }
  std::vector<fs::path> search_folders() const override { return recipe_folders(path()); }

 protected:
  std::string transcript_advice() const override { return "Add the file `text` to this folder."; }
  std::vector<fs::path> listings() const override {
    std::vector<fs::path> files;
    for (const char* name :
         {"wav.scp", "segments", "text", "feats.scp", "utt2dur", "frame_shift"}) {
      if (has(name)) files.push_back(path() / name);
    }
    return files;
  }

 private:
  struct Joined {
    std::optional<KeyedFile> texts, recordings, segments, durations;
    double frame_shift;
  };

  bool has(const char* name) const { return is_there(path() / name); }

  std::optional<KeyedFile> open_if(const char* name, bool wanted) const {
    return wanted && has(name) ? std::optional<KeyedFile>(path() / name) : std::nullopt;
  }

  bool prefers_features() const {
    if (!has("feats.scp") || !has("wav.scp")) return has("feats.scp");
    const SourceOptions& options = context().options;
    if (options.prefer != SourceOptions::Prefer::kAuto) {
      return options.prefer == SourceOptions::Prefer::kFeatures;
    }
    io::TextFile file(path() / "wav.scp");
    for (int tried = 0; tried < kRecordingsTried; ++tried) {
      const auto line = next_keyed_line(file);
      if (!line) break;
      if (line->value.ends_with('|') && !options.run_commands) continue;
      const Entry entry = described(path() / "wav.scp", line->line.number,
                                    [&](Entry& into) { place_of(line->value).attach_to(into); });
      if (!entry.problem && can_find(entry.audio.path)) return false;
    }
    return true;
  }

  double frame_shift() const {
    const auto line =
        has("frame_shift") ? io::TextFile(path() / "frame_shift").next_filled_line() : std::nullopt;
    if (!line) return 0;
    const double shift = parse_number(line->text).value_or(0);
    if (shift <= 0 || shift > 1) {
      refuse("{}: this is not a frame shift. Give seconds, such as 0.01.",
             (path() / "frame_shift").string());
    }
    return shift;
  }

  // Handles ESPnet's form, which lists one file per channel, separated by blanks. Returns nullopt
  // if `written` is itself an existing path, or if any of the listed files is missing.
  std::optional<AudioPlace> in_file_for_each_channel(const std::string& written) const {
    if (written.find_first_of(" \t") == std::string::npos || can_find(written)) return std::nullopt;
    std::vector<ChannelInput> files;
    std::istringstream words(written);
    for (std::string file; words >> file;) {
      if (!can_find(file)) return std::nullopt;
      files.push_back({in_file(*this, file)});
    }
    if (files.empty()) return std::nullopt;
    const AudioPlace all = averaged(files);
    return AudioPlace{
        all.needs, [all, files](AudioReader& reader, AudioSpan span) {
          const std::optional<int> channel = std::exchange(span.channel, std::nullopt);
          if (!channel) return all.read(reader, span);
          if (*channel >= std::ssize(files)) {
            reject("bad field",
                   "the recording has no channel {}, only 0 to {}. Correct the channel.", *channel,
                   files.size() - 1);
          }
          return files[*channel].place.read(reader, span);
        }};
  }

  AudioPlace place_of(const std::string& written) const {
    if (written.ends_with('|')) {
      return from_command(*this, std::string(trim(written.substr(0, written.size() - 1))));
    }
    if (auto channels = in_file_for_each_channel(written)) return *channels;
    if (written.ends_with(']')) return in_file(*this, written);
    const ArkPlace ark(written);
    return ark.offset ? in_part_of_file(*this, ark.path, *ark.offset, std::nullopt)
                      : in_file(*this, written);
  }

  void describe(const KeyedLine& line, Joined& joined, Entry& entry) const {
    line.line.check();
    entry.id = line.key;
    if (reads_features_) {
      describe_features(line, joined, entry);
    } else if (joined.recordings) {
      describe_segment(KaldiSegment(line.value), *joined.recordings, entry);
    } else {
      place_of(line.value).attach_to(entry);
      // The duration is only a hint: as in Kaldi, utt2dur does not crop the audio.
      entry.audio.duration = stated_seconds(joined, entry);
    }
    entry.lacks_text = !joined.texts;
    if (!joined.texts) return;
    const KeyedLine* text = joined.texts->find(line.key);
    if (text == nullptr) {
      reject("missing transcript", "`{:.100}` has no line in {}. Add one; the id alone will do.",
             line.key, joined.texts->path().string());
    }
    entry.text = parse_joined(*joined.texts, *text, entry, [](auto words) { return words; });
  }

  void describe_segment(const KaldiSegment& segment, KeyedFile& recordings, Entry& entry) const {
    const KeyedLine* recording = recordings.find(segment.recording);
    if (recording == nullptr) {
      reject(kMissingAudio, "the recording `{:.100}` is not in {}. Add it.", segment.recording,
             recordings.path().string());
    }
    entry.audio = segment.span;
    entry.has_offset = true;
    parse_joined(recordings, *recording, entry, [&](const auto& value) {
      return place_of(value);
    }).attach_to(entry);
  }

  void describe_features(const KeyedLine& line, Joined& joined, Entry& entry) const {
    const ArkPlace place(line.value);
    entry.audio = {.path = place.path, .duration = stated_seconds(joined, entry)};
    entry.original_audio = [this, id = entry.id](AudioReader& reader) {
      return audio_of(id, reader);
    };
    // Kaldi's scripts name an ark for what it holds: raw_mfcc_train.1.ark.
    std::string kind;
    for (const char* other : {"mfcc", "plp"}) {
      if (entry.audio.path.filename().native().starts_with(fmt::format("raw_{}_", other))) {
        kind = other;
      }
    }
    entry.load_features = [this, place, kind, shift = joined.frame_shift,
                           duration = entry.audio.duration] {
      Matrix matrix = place.read_matrix(*this);
      return StoredFeatures{std::move(matrix.values), static_cast<int>(matrix.columns), kind, shift,
                            duration};
    };
  }

  // This reads wav.scp and `segments` again on every call, so use it only for single utterances.
  Audio audio_of(const std::string& id, AudioReader& reader) const {
    const auto value_in = [&](const char* name, const std::string& key) {
      std::optional<KeyedFile> file = open_if(name, true);
      const KeyedLine* line = file ? file->find(key) : nullptr;
      if (line == nullptr) reject(kMissingAudio, "`{:.100}` is not in {}. Add it.", key, name);
      return line->value;
    };
    if (!has("segments")) return place_of(value_in("wav.scp", id)).read(reader, {});
    const KaldiSegment segment(value_in("segments", id));
    return place_of(value_in("wav.scp", segment.recording)).read(reader, segment.span);
  }

  // The duration from `segments` or utt2dur, or 0 if neither gives one.
  static double stated_seconds(Joined& joined, Entry& entry) {
    const auto seconds_from = [&](std::optional<KeyedFile>& file, const auto& parse) -> double {
      if (!file) return 0;
      const KeyedLine* line = file->find(entry.id);
      return line != nullptr ? parse_joined(*file, *line, entry, parse) : 0;
    };
    const double of_segment = seconds_from(joined.segments, [](const std::string& value) {
      return KaldiSegment(value).span.duration;
    });
    return of_segment > 0 ? of_segment : seconds_from(joined.durations, seconds_in);
  }

  void list_texts_without_audio(KeyedFile& utterances, const Visit& visit) const {
    io::TextFile file(path() / "text");
    while (const auto line = next_keyed_line(file)) {
      if (utterances.find(line->key) != nullptr) continue;
      visit(described(path() / "text", line->line.number, [&](Entry&) {
        line->line.check();
        reject(kMissingAudio, "`{:.100}` is not in {}. Add it there, or remove it here.", line->key,
               utterances.path().string());
      }));
    }
  }

  const bool reads_features_;
};

}  // namespace

bool is_kaldi_folder(const fs::path& folder) {
  return is_there(folder / "wav.scp") || is_there(folder / "feats.scp");
}

std::unique_ptr<Source> open_kaldi_folder(const fs::path& folder,
                                          std::shared_ptr<SourceContext> context) {
  return std::make_unique<KaldiFolder>(folder, std::move(context));
}

}  // namespace headroom::data
