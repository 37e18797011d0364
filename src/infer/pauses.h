#pragma once

#include <optional>
#include <vector>

#include "data/store/utterance.h"
#include "nn/search_output.h"

// All these take utterances whose features end in padding (data::FrontEndConfig::kTailFrames).
namespace headroom::infer {

struct Piece {
  int first_frame;
  data::Utterance utterance;  // It ends in the same padding, and has no transcript.
};

// Cuts an utterance into pieces of at most `most_frames`. Each cut lies at the quietest moment in
// the last third of what a piece could hold.
std::vector<Piece> cut_at_pauses(const data::Utterance& whole, int most_frames);
std::vector<Piece> cut_in_two(const data::Utterance& whole, int frame);

// A stretch of seconds that is as loud as the transcribed speech, but has no labels.
struct Omission {
  int frames;
  int pause;  // The quietest moment in its middle.
};
std::optional<Omission> largest_omission(const data::Utterance& utterance,
                                         const std::vector<nn::TimedLabel>& labels);

}  // namespace headroom::infer
