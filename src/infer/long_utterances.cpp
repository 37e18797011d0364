#include "infer/long_utterances.h"

#include <map>
#include "infer/pauses.h"

namespace headroom::infer {
namespace {

constexpr int kMostHalvings = 2;
// Speech has three tokens a second or more. What a model invents for music or noise has far fewer.
constexpr int kMostFramesForToken = 100;

class PieceDecoder {
 public:
  PieceDecoder(const data::Tokenizer& tokenizer, const TranscribeWhole& transcribe)
      : space_(tokenizer.encode(" ")), transcribe_(transcribe) {}

  Transcript decode(std::vector<Piece> pieces, int halvings) const {
    std::vector<data::Utterance> utterances;
    utterances.reserve(pieces.size());
    for (Piece& piece : pieces) utterances.push_back(std::move(piece.utterance));
    std::vector<Transcript> parts = transcribe_(utterances);
    Transcript whole{.decoded = true};
    std::map<std::string, size_t> tokens_by_language;
    for (size_t i = 0; i < parts.size(); ++i) {
      utterances[i].language = parts[i].language;
      if (halvings > 0) mend(utterances[i], halvings, parts[i]);
      tokens_by_language[parts[i].language] += parts[i].labels.size();
      append(parts[i], pieces[i].first_frame, whole);
    }
    whole.language = std::ranges::max_element(tokens_by_language, {}, [](const auto& each) {
                       return each.second;
                     })->first;
    return whole;
  }

 private:
  // An attention decoder sometimes jumps over whole sentences. It seldom does so again once the
  // piece is cut in the middle of them.
  void mend(const data::Utterance& utterance, int halvings, Transcript& transcript) const {
    const std::optional<Omission> omission = largest_omission(utterance, transcript.labels);
    if (!omission) return;
    Transcript again = decode(cut_in_two(utterance, omission->pause), halvings - 1);
    const int64_t gained =
        std::ssize(again.labels) - std::ssize(transcript.labels) - std::ssize(space_);
    if (again.decoded && gained * kMostFramesForToken >= omission->frames)
      transcript = std::move(again);
  }

  // A model may begin a transcript without a space, so one is put between the pieces.
  void append(const Transcript& piece, int first_frame, Transcript& whole) const {
    whole.decoded &= piece.decoded;
    whole.finite &= piece.finite;
    if (first_frame > 0) {
      for (const int32_t id : space_) whole.labels.push_back({id, first_frame, first_frame});
    }
    for (const auto& [label, first, end, probability] : piece.labels)
      whole.labels.push_back({label, first_frame + first, first_frame + end, probability});
  }

  std::vector<int32_t> space_;
  const TranscribeWhole& transcribe_;
};

}  // namespace

Transcript transcribe_in_pieces(const data::Utterance& whole, int most_frames,
                                const data::Tokenizer& tokenizer,
                                const TranscribeWhole& transcribe) {
  Transcript transcript =
      PieceDecoder(tokenizer, transcribe).decode(cut_at_pauses(whole, most_frames), kMostHalvings);
  if (!transcript.decoded) transcript.labels.clear();
  transcript.hypothesis = tokenizer.decode(nn::ids_of(transcript.labels));
  return transcript;
}

}  // namespace headroom::infer
