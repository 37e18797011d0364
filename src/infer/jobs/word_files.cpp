#include "infer/jobs/word_files.h"

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <set>

#include "base/unicode.h"
#include "formats/json_file.h"
#include "infer/scoring/scripts.h"
#include "io/writer.h"

namespace headroom::infer {
namespace {

// Gives each audio file a name of one word, which no other file has.
class RecordingNames {
 public:
  const std::string& of(const Json& line, bool by_channel) {
    const fs::path path = line.value("audio_filepath", line.value("id", ""));
    const std::string channel =
        by_channel && line.contains("channel") ? "-" + to_text(line["channel"]) : "";
    const auto [place, is_new] = names_.emplace(path.string() + channel, "");
    if (!is_new) return place->second;
    std::string name = normalize_text(path.stem().string() + channel);
    std::ranges::replace_if(
        name, [](char c) { return c == ' ' || c == '/'; }, '_');
    place->second = name;
    for (int number = 2; !taken_.insert(place->second).second; ++number)
      place->second = fmt::format("{}-{}", name, number);
    return place->second;
  }

 private:
  std::map<std::string, std::string> names_;
  std::set<std::string> taken_;
};

std::string srt_time(double seconds) {
  const int64_t all = std::llround(1000 * seconds);
  return fmt::format("{:02}:{:02}:{:02},{:03}", all / 3'600'000, all / 60'000 % 60, all / 1000 % 60,
                     all % 1000);
}

struct Cue {
  double start, end;
  std::string text;
};

// A subtitle is one line, that can be read in the time that it is shown.
void add_cues(const Json& words, std::vector<Cue>& cues) {
  constexpr size_t kMostCharacters = 42;
  constexpr double kLongestSeconds = 6, kPauseSeconds = 0.7;
  const size_t before = cues.size();
  for (const Json& word : words) {
    const Cue next{word["start"], word["end"], word["word"]};
    if (cues.size() > before) {
      Cue& last = cues.back();
      const std::string joined =
          last.text + (scoring::needs_space(last.text, next.text) ? " " : "") + next.text;
      if (code_points(joined).size() <= kMostCharacters &&
          next.end - last.start <= kLongestSeconds && next.start - last.end < kPauseSeconds) {
        last = {last.start, next.end, joined};
        continue;
      }
    }
    cues.push_back(next);
  }
}

}  // namespace

void write_streamed(const fs::path& file, const std::function<void(const TextSink&)>& produce) {
  io::until_written(file, [&] {
    io::Writer writer(file);
    std::string held;
    produce([&](std::string_view text) {
      held += text;
      if (std::ssize(held) >= kMiB) writer.append(std::exchange(held, ""));
    });
    writer.append(held);
    writer.sync_and_close();
  });
}

void write_ctm(const Job& job, const fs::path& file) {
  write_streamed(file, [&](const TextSink& write) {
    RecordingNames names;
    job.for_each_line([&](std::string_view text) {
      const Json line = Json::parse(text);
      const Json channel = line.value("channel", Json());
      for (const Json& word : line["words"]) {
        const double start = word["start"], end = word["end"];
        write(fmt::format("{} {} {:.3f} {:.3f} {} {:.4f}\n", names.of(line, false),
                          channel.is_number_integer() ? channel.get<int>() + 1 : 1, start,
                          end - start,
                          boost::replace_all_copy(word["word"].get<std::string>(), " ", ""),
                          word["confidence"].get<double>()));
      }
    });
  });
}

void write_srt(const Job& job, const fs::path& folder) {
  // A file's entries may lie anywhere in the manifest, so its cues are held until the last of them.
  RecordingNames names;
  std::map<std::string, int64_t> lines_to_come;
  job.for_each_line(
      [&](std::string_view text) { ++lines_to_come[names.of(Json::parse(text), true)]; });
  std::map<std::string, std::vector<Cue>> held;
  job.for_each_line([&](std::string_view text) {
    const Json line = Json::parse(text);
    const std::string& name = names.of(line, true);
    add_cues(line["words"], held[name]);
    if (--lines_to_come[name] > 0) return;
    std::ranges::stable_sort(held[name], {}, &Cue::start);
    std::string contents;
    int number = 0;
    for (const Cue& cue : held[name]) {
      contents += fmt::format("{}\n{} --> {}\n{}\n\n", ++number, srt_time(cue.start),
                              srt_time(cue.end), boost::replace_all_copy(cue.text, "-->", "→"));
    }
    write_file(folder / (name + ".srt"), contents);
    held.erase(name);
  });
}

}  // namespace headroom::infer
