#pragma once

#include "formats/schema.h"

namespace headroom::data {

struct SourceOptions {
  // What to read from a source that has both audio and features. kAuto takes the audio, unless it
  // is unavailable.
  enum class Prefer { kAuto, kAudio, kFeatures };
  enum class TextCase { kKeep, kLower, kUpper };

  // Whether the command uses transcripts. If it does, an entry without a transcript is bad. If that
  // is unknown, as in `prepare`, such an entry is bad only if other entries of its source have
  // transcripts.
  enum class Transcripts { kUnknown, kUsed, kUnused };

  Transcripts transcripts = Transcripts::kUnknown;  // Set by the command, not by a config key.
  bool keeps_records = false;                       // Likewise. See Entry::record.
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
