#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "infer/inference.h"
#include "infer/letters.h"

namespace headroom::infer {

// A file, or one of its channels. Without a channel, it is their average.
struct Recording {
  std::string file;
  std::optional<int> channel;
};

struct Transcription {
  std::vector<Word> words;
  std::string problem;   // If the recording cannot be read, this says why.
  std::string language;  // As nn::Decoded's.
};

using TranscriptionSink = std::function<void(const Recording&, const Transcription&)>;

// Gives each recording's words, in order. Windows share batches, whichever files they come from,
// and only one batch's audio is held.
void transcribe_recordings(Inference& inference, std::span<const Recording> recordings,
                           double window_seconds, const TranscriptionSink& sink);

}  // namespace headroom::infer
