#include "base/io/names.h"
#include "checkpoint/json_file.h"
#include "cli/commands.h"
#include "selftest/start_check.h"
#include "train/transcriber.h"

namespace headroom::cli {
namespace {

using checkpoint::Json;

struct TranscribeConfig {
  train::InferenceConfig inference;
  double window_seconds = 40;

  void declare(Schema& schema) {
    inference.declare(schema);
    schema.add("decode.window_seconds", window_seconds, {1, 7200},
               "A longer file is decoded in overlapping windows of this length");
  }
};

std::string text_of(const std::vector<decode::Word>& words) {
  std::string text;
  for (const decode::Word& word : words)
    text += (text.empty() || !word.follows_space ? "" : " ") + word.text;
  return text;
}

// A word at a time: a tree of JSON for hours of words would outweigh the model's activations.
void print_with_times(const std::string& file, const std::vector<decode::Word>& words) {
  fmt::print(R"({{"audio_filepath":{},"text":{},"words":[)", checkpoint::to_text(Json(file)),
             checkpoint::to_text(Json(text_of(words))));
  for (const decode::Word& word : words) {
    fmt::print(R"({}{{"word":{},"start":{:.3f},"end":{:.3f}}})", &word == words.data() ? "" : ",",
               checkpoint::to_text(Json(word.text)), word.start, word.end);
  }
  fmt::print("]}}\n");
}

void transcribe_all(const Arguments& arguments, bool timestamps) {
  const std::span files = std::span(arguments.operands()).subspan(1);
  for (const std::string& file : files) {
    if (!io::exists(file)) refuse("{}: there is no such audio file. Check the path.", file);
  }
  const auto config = arguments.config<TranscribeConfig>();
  train::Inference inference(arguments.operands().front(), config.inference, false,
                             selftest::check_at_start);
  train::transcribe_files(inference, files, config.window_seconds,
                          [&](const std::string& file, const std::vector<decode::Word>& words) {
                            if (timestamps) {
                              print_with_times(file, words);
                            } else {
                              fmt::print("{}\n", text_of(words));
                            }
                            std::fflush(stdout);
                          });
}

}  // namespace

Keys transcribe_keys() { return keys_of<TranscribeConfig>(); }

ExitStatus transcribe(const comm::World& world, const Words& words) {
  Arguments arguments("transcribe MODEL AUDIO... [key=value...] [--timestamps]",
                      "Prints a line of text for each file, of any length.\n\n"
                      "  headroom transcribe run first.wav second.flac decode.beam=4");
  bool timestamps = false;
  arguments.flags()("timestamps", options::bool_switch(&timestamps),
                    "Print a line of JSON instead, with each word's start and end");
  arguments.show_keys<TranscribeConfig>();
  if (arguments.parse(world, words, 2, SIZE_MAX))
    world.on_leader([&] { transcribe_all(arguments, timestamps); });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
