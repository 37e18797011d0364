#pragma once

#include "formats/schema.h"

namespace headroom::data {

struct SourceOptions {
  // What is read of a source that has both. kAuto takes the audio, unless it is out of reach.
  enum class Prefer { kAuto, kAudio, kFeatures };
  enum class TextCase { kKeep, kLower, kUpper };

  // What an entry without a transcript is: a bad one where they are used. Where that is not known,
  // as in `prepare`, it is a bad one if other entries of its source have theirs.
  enum class Transcripts { kUnknown, kUsed, kUnused };

  Transcripts transcripts = Transcripts::kUnknown;  // The command sets it; there is no key.
  bool run_commands = false;
  Prefer prefer = Prefer::kAuto;
  TextCase text_case = TextCase::kKeep;

  void declare(Schema& schema) {
    schema.add("data.run_commands", run_commands,
               "Run the shell commands that a wav.scp or Lhotse cuts give for their audio");
    schema.add_choice("data.prefer", prefer, {"auto", "audio", "features"},
                      "What to read of a source with both; auto takes audio that can be found");
    schema.add_choice("data.text_case", text_case, {"keep", "lower", "upper"},
                      "The letter case that a source's transcripts are read in");
  }
};

}  // namespace headroom::data
