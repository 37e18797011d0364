#include "infer/pauses.h"

#include <gtest/gtest.h>

#include "data/features/front_end.h"
#include "infer/long_utterances.h"

namespace headroom::infer {
namespace {

constexpr int kTail = data::FrontEndConfig::kTailFrames;

TEST(Pauses, CutsLieInPausesAndLoseNoFrame) {
  data::Utterance whole{
      .features = std::vector<float>(1000, 1), .frames = 1000 + kTail, .seconds = 10};
  std::fill_n(&whole.features[318], 24, 0);
  std::fill_n(&whole.features[380], 6, -1);  // Too short for a pause.
  std::fill_n(&whole.features[638], 24, 0);
  whole.features.resize(whole.frames, -2);

  const std::vector<Piece> pieces = cut_at_pauses(whole, 400 + kTail);
  ASSERT_EQ(pieces.size(), 3);
  EXPECT_EQ(pieces[1].first_frame, 330);
  EXPECT_EQ(pieces[2].first_frame, 650);
  std::vector<float> joined;
  for (const Piece& piece : pieces) {
    const std::vector<float>& features = piece.utterance.features;
    EXPECT_EQ(features.back(), -2);
    joined.insert(joined.end(), features.begin(), features.end() - kTail);
  }
  joined.resize(whole.frames, -2);
  EXPECT_EQ(joined, whole.features);
}

// A stand-in for a model, which hears a letter in every 20th frame of speech. In a piece of more
// than 10 s, it jumps over the frames from 300 to 800.
std::vector<Transcript> forgetful(std::span<const data::Utterance> utterances) {
  std::vector<Transcript> transcripts;
  for (const data::Utterance& each : utterances) {
    Transcript& transcript = transcripts.emplace_back(Transcript{.decoded = true});
    for (int frame = 0; frame < each.frames - kTail; ++frame) {
      const bool is_skipped = each.frames > 1000 && frame >= 300 && frame < 800;
      if (each.features[frame] == 2 && !is_skipped)
        transcript.labels.push_back({'a', frame, frame + 1});
    }
  }
  return transcripts;
}

TEST(LongUtterances, SpeechThatWasJumpedOverIsDecodedAgainButSilenceIsNot) {
  const auto tokenizer = data::ByteBpe::learn({}, data::ByteBpe::kBytes, {});
  for (const bool is_silent : {false, true}) {
    data::Utterance whole{.features = std::vector<float>(2000 + kTail, 1), .frames = 2000 + kTail};
    for (int frame = 0; frame < 2000; frame += 20) whole.features[frame] = 2;
    if (is_silent) std::fill_n(&whole.features[300], 500, 0);
    std::fill_n(&whole.features[1301], 19, 0);
    int calls = 0;
    const Transcript found = transcribe_in_pieces(whole, 1500, *tokenizer, [&](auto some) {
      ++calls;
      return forgetful(some);
    });
    EXPECT_EQ(std::ranges::count(found.hypothesis, 'a'), is_silent ? 75 : 100);
    EXPECT_EQ(calls > 1, !is_silent);
  }
}

}  // namespace
}  // namespace headroom::infer
