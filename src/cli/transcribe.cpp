#include "base/bad_input.h"
#include "base/log.h"
#include "cli/annotating.h"
#include "cli/commands.h"
#include "formats/json_file.h"
#include "infer/transcriber.h"
#include "io/names.h"
#include "selftest/start_check.h"

namespace headroom::cli {
namespace {

// Prints one word at a time, because a JSON tree for hours of speech would take more memory than
// the model's activations.
void print_with_times(const infer::Recording& recording, const infer::Transcription& result) {
  fmt::print(R"({{"audio_filepath":{},)", to_text(Json(recording.file)));
  if (recording.channel) fmt::print(R"("channel":{},)", *recording.channel);
  if (!result.problem.empty()) return fmt::print("\"error\":{}}}\n", to_text(Json(result.problem)));
  if (!result.language.empty()) fmt::print(R"("lang":{},)", to_text(Json(result.language)));
  fmt::print(R"("text":{},"words":[)", to_text(Json(infer::text_of(result.words))));
  for (const infer::Word& word : result.words) {
    fmt::print(R"({}{{"word":{},"start":{:.3f},"end":{:.3f}}})",
               &word == result.words.data() ? "" : ",", to_text(Json(word.text)), word.start,
               word.end);
  }
  fmt::print("]}}\n");
}

std::vector<infer::Recording> recordings_of(std::span<const std::string> files,
                                            const std::string& channel) {
  const bool is_number = !channel.empty() && channel.size() < 5 &&
                         channel.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number && channel != "each" && channel != "average")
    refuse("--channel is `{}`. Give a number from 0, each or average.", channel);
  std::vector<infer::Recording> recordings;
  for (const std::string& file : files) {
    if (channel != "each") {
      recordings.push_back({file, is_number ? std::optional(std::stoi(channel)) : std::nullopt});
      continue;
    }
    try {
      const int channels = data::AudioReader::channels_of(file);
      for (int each = 0; each < channels; ++each) recordings.push_back({file, each});
    } catch (const BadInput&) {
      recordings.push_back({file});  // The error is reported later, in the order of the files.
    }
  }
  return recordings;
}

void transcribe_all(infer::Inference& inference, const std::vector<infer::Recording>& recordings,
                    double window_seconds, bool timestamps) {
  int failed = 0;
  const auto print = [&](const infer::Recording& recording, const infer::Transcription& result) {
    if (!result.problem.empty()) {
      ++failed;
      log::warn("{}", result.problem);
    }
    if (timestamps) {
      print_with_times(recording, result);
    } else {
      fmt::print("{}\n", infer::text_of(result.words));
    }
    std::fflush(stdout);
  };
  infer::transcribe_recordings(inference, recordings, window_seconds, print);
  if (failed > 0)
    refuse("{} of {} recordings could not be read. The warnings above say why.", failed,
           recordings.size());
}

}  // namespace

Keys transcribe_keys() { return keys_of<WindowedConfig>(); }

ExitStatus transcribe(const comm::World& world, const Words& words) {
  Arguments arguments("transcribe MODEL AUDIO... [key=value...] [--timestamps] [--channel N|each]",
                      "Prints a line of text for each file, of any length.\n\n"
                      "  headroom transcribe run first.wav second.flac decode.beam=4");
  bool timestamps = false;
  std::string channel;
  arguments.flags()("timestamps", options::bool_switch(&timestamps),
                    "Print a line of JSON instead, with each word's start and end")(
      "channel", options::value(&channel)->default_value("average")->value_name("N|each"),
      "Take one channel, from 0, or give each a line of its own");
  arguments.show_keys<WindowedConfig>();
  if (!arguments.parse(world, words, 2, SIZE_MAX)) return ExitStatus::kDone;
  WindowedConfig config;
  std::vector<infer::Recording> recordings;
  world.together([&] {
    config = arguments.config<WindowedConfig>();
    config.validate();
    if (!world.leads()) return;
    const std::span files = std::span(arguments.operands()).subspan(1);
    if (std::ranges::none_of(files, [](const std::string& file) { return io::exists(file); }))
      refuse("{}: there is no such audio file. Check the path.", files.front());
    recordings = recordings_of(files, channel);
  });
  infer::Inference inference(world, arguments.operands().front(), config.inference, {},
                             selftest::check_at_start);
  inference.on_workers([&] {
    transcribe_all(inference, recordings, config.window_for(inference.saved.config), timestamps);
  });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
