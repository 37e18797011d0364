#include "base/bad_input.h"
#include "base/log.h"
#include "cli/annotating.h"
#include "cli/commands.h"
#include "cli/live_transcript.h"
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

std::optional<int> channel_number(const std::string& channel) {
  const bool is_number = !channel.empty() && channel.size() < 5 &&
                         channel.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number && channel != "each" && channel != "average")
    refuse("--channel is `{}`. Give a number from 0, each or average.", channel);
  return is_number ? std::optional(std::stoi(channel)) : std::nullopt;
}

std::vector<infer::Recording> recordings_of(std::span<const std::string> files,
                                            const std::string& channel) {
  std::vector<infer::Recording> recordings;
  for (const std::string& file : files) {
    if (channel != "each") {
      recordings.push_back({file, channel_number(channel)});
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
  Arguments arguments(
      "transcribe MODEL AUDIO... [key=value...] [--timestamps] [--channel N|each] [--raw RATE]",
      "Prints a line of text for each file, of any length. If AUDIO is -, a causal model decodes\n"
      "WAV from standard input as it arrives.\n\n"
      "  headroom transcribe run first.wav second.flac decode.beam=4");
  bool timestamps = false;
  std::string channel;
  int raw_rate = 0;
  arguments.flags()("timestamps", options::bool_switch(&timestamps),
                    "Print a line of JSON instead, with each word's start and end")(
      "channel", options::value(&channel)->default_value("average")->value_name("N|each"),
      "Take one channel, from 0, or give each a line of its own")(
      "raw",
      bounded(raw_rate, "raw", data::kMinSampleRate, data::kMaxSampleRate)->value_name("RATE"),
      "Standard input has no header, and is 16-bit mono at this rate");
  arguments.show_keys<WindowedConfig>();
  if (!arguments.parse(world, words, 2, SIZE_MAX)) return ExitStatus::kDone;
  WindowedConfig config;
  std::vector<infer::Recording> recordings;
  const std::span files = std::span(arguments.operands()).subspan(1);
  const bool is_live = std::ranges::count(files, "-") > 0;
  data::AudioPipe::Options pipe;
  world.together([&] {
    config = arguments.config<WindowedConfig>();
    config.validate();
    if (is_live && (files.size() > 1 || channel == "each"))
      refuse(
          "standard input is one stream. Give - without other files, and without --channel each.");
    if (!is_live && raw_rate > 0)
      refuse("--raw is for standard input. Give - as the audio, or leave --raw out.");
    if (is_live)
      pipe = {raw_rate > 0 ? std::optional(raw_rate) : std::nullopt, channel_number(channel)};
    if (!world.leads() || is_live) return;
    if (std::ranges::none_of(files, [](const std::string& file) { return io::exists(file); }))
      refuse("{}: there is no such audio file. Check the path.", files.front());
    recordings = recordings_of(files, channel);
  });
  infer::Inference inference(world, arguments.operands().front(), config.inference,
                             {.is_live = is_live}, selftest::check_at_start);
  ExitStatus status = ExitStatus::kDone;
  inference.on_workers([&] {
    if (is_live) {
      status = transcribe_standard_input(inference, pipe, timestamps);
    } else {
      transcribe_all(inference, recordings, config.window_for(inference.saved.config), timestamps);
    }
  });
  return status;
}

}  // namespace headroom::cli
