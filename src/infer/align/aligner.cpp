#include "infer/align/aligner.h"

#include <cmath>

#include "base/unicode.h"
#include "infer/align/anchors.h"
#include "infer/scoring/scripts.h"

namespace headroom::infer {
namespace {

// Fewer skipped words than this, or less speech without words, is a slip that stays in its piece.
constexpr int64_t kFewestStrayWords = 3;
constexpr double kShortestStraySeconds = 0.6;
// A number that the model cannot spell may take this long to say.
constexpr double kLongestWordSeconds = 1, kLongestNumberSeconds = 2.5;

bool has_letters(std::string_view text) {
  return !is_utf8(text) || std::ranges::any_of(code_points(text), scoring::is_letter_or_number);
}

// Punctuation that stands alone joins the word before it.
std::vector<Word> written_words(const std::string& transcript) {
  std::vector<Letter> letters;
  bool starts_word = true;
  for (const char32_t character : code_points(transcript)) {
    if (character != U' ') letters.push_back({character, starts_word, 0, 0});
    starts_word = character == U' ';
  }
  std::vector<Word> split, words;
  append_letters(letters, split);
  for (Word& word : split) {
    if (words.empty() || (has_letters(word.text) && has_letters(words.back().text))) {
      words.push_back(std::move(word));
    } else {
      words.back().text += (word.follows_space ? " " : "") + word.text;
    }
  }
  return words;
}

// Turns placed words into pieces. It ends a passage wherever text and speech part ways.
class Assembler {
 public:
  Assembler(const FrameCosts& costs, std::vector<Word> words,
            const std::vector<std::vector<int32_t>>& tokens, PieceLimits limits)
      : costs_(costs),
        frames_(costs.frames()),
        words_(std::move(words)),
        tokens_(tokens),
        limits_(limits) {}

  Alignment assemble(const std::vector<Placement>& placements, double seconds) {
    int64_t frame = 0, first_skipped = 0;
    for (int64_t i = 0; i < std::ssize(words_); ++i) {
      const Placement& placement = placements[i];
      if (placement.is_skipped()) continue;
      cross_gap({first_skipped, i, frame, placement.first});
      add_word(i, frames_.times[placement.first], end_of(placement.end - 1),
               std::exp(placement.cost / static_cast<double>(tokens_[i].size())));
      frame = placement.end;
      first_skipped = i + 1;
    }
    cross_gap({first_skipped, std::ssize(words_), frame, frames_.size()});
    end_passage(seconds);
    if (!result_.pieces.empty()) note_unspoken(result_.pieces.back());
    return std::move(result_);
  }

 private:
  double end_of(int64_t frame) const {
    return frame + 1 < frames_.size() ? frames_.times[frame + 1]
                                      : frames_.times[frame] + frames_.seconds_each;
  }

  void add_word(int64_t index, double start, double end, double confidence) {
    Word& word = passage_.words.emplace_back(words_[index]);
    word.start = start;
    word.end = end;
    word.confidence = confidence;
  }

  void spread_words(const Stretch& gap, double start, double end) {
    const double each = (end - start) / static_cast<double>(gap.end_word - gap.first_word);
    for (int64_t i = gap.first_word; i < gap.end_word; ++i) {
      const double own = start + each * static_cast<double>(i - gap.first_word);
      add_word(i, own, own + each, 0);
    }
  }

  // The skipped words and the frames between two words that were placed.
  void cross_gap(const Stretch& gap) {
    const double opens = gap.first_frame > 0 ? end_of(gap.first_frame - 1) : 0;
    double start = opens, end = opens, allowed = kShortestStraySeconds;
    int sounds = 0;
    for (int64_t frame = gap.first_frame; frame < gap.end_frame; ++frame) {
      if (costs_.blank(frame) > -1) continue;
      if (sounds++ == 0) start = frames_.times[frame];
      end = end_of(frame);
    }
    int64_t missed = 0;
    for (int64_t i = gap.first_word; i < gap.end_word; ++i) {
      missed += tokens_[i].empty() && sounds > 0 ? 0 : 1;
      allowed += tokens_[i].empty() ? kLongestNumberSeconds : kLongestWordSeconds;
    }
    const bool has_speech = sounds >= 3 && end - start >= kShortestStraySeconds;
    if (missed < kFewestStrayWords && (!has_speech || end - start < allowed)) {
      if (gap.first_word == gap.end_word && !passage_.words.empty()) lower_last_confidence(gap);
      return spread_words(gap, start, end);
    }

    const double closes = gap.end_frame < frames_.size() ? frames_.times[gap.end_frame] : end;
    const double before = has_speech ? (opens + start) / 2 : (opens + closes) / 2;
    const double after = has_speech ? (end + closes) / 2 : before;
    end_passage(before);
    if (has_speech) {
      result_.has_unwritten_speech = true;
      spread_words(gap, start, end);
      return end_passage(after);
    }
    result_.has_unspoken_text = true;
    unspoken_.insert(unspoken_.end(), words_.begin() + gap.first_word,
                     words_.begin() + gap.end_word);
  }

  // A short sound that the transcript lacks counts against the word before it.
  void lower_last_confidence(const Stretch& gap) {
    double cost = 0;
    for (int64_t frame = gap.first_frame; frame < gap.end_frame; ++frame)
      cost += costs_.blank(frame);
    passage_.words.back().confidence *=
        std::exp(cost / static_cast<double>(tokens_[gap.first_word - 1].size()));
  }

  void end_passage(double end) {
    passage_.end = end;
    for (Passage& piece : cut_into_pieces(passage_, limits_)) {
      piece.fields = {{"score", rounded(mean_confidence(piece.words), 4)}};
      note_unspoken(piece);
      result_.pieces.push_back(std::move(piece));
    }
    passage_ = {.start = end};
  }

  void note_unspoken(Passage& piece) {
    if (unspoken_.empty()) return;
    const std::string earlier = piece.fields.value("unspoken", "");
    piece.fields["unspoken"] =
        earlier + (earlier.empty() ? "" : " ") + text_of(std::exchange(unspoken_, {}));
  }

  const FrameCosts& costs_;
  const Frames& frames_;
  std::vector<Word> words_;
  const std::vector<std::vector<int32_t>>& tokens_;
  PieceLimits limits_;
  Passage passage_{};
  std::vector<Word> unspoken_;
  Alignment result_;
};

}  // namespace

Aligner::Aligner(const data::Tokenizer& tokenizer, PieceLimits limits)
    : tokenizer_(tokenizer), limits_(limits) {
  for (int32_t id = 0; id < tokenizer.size(); ++id)
    is_separator_.push_back(!has_letters(tokenizer.piece(id)));
}

// A model may know only one case, so the case in which it knows the most of the word is taken.
std::vector<int32_t> Aligner::tokens_of(const std::string& word) const {
  std::vector<int32_t> best;
  size_t most_spelled = 0;
  for (const std::string& form : {word, in_lower_case(word), in_upper_case(word)}) {
    std::vector<int32_t> tokens = tokenizer_.encode(form);
    std::erase_if(tokens,
                  [&](int32_t id) { return id == tokenizer_.unknown_id() || is_separator_[id]; });
    const size_t spelled = code_points(tokenizer_.decode(tokens)).size();
    if (spelled <= most_spelled) continue;
    most_spelled = spelled;
    best = std::move(tokens);
  }
  if (best.size() > kMostWordTokens) best.clear();
  return best;
}

Alignment Aligner::align(const std::string& transcript, const std::vector<Word>& heard,
                         const Frames& frames, double seconds) const {
  std::vector<Word> words = written_words(transcript);
  std::vector<std::vector<int32_t>> tokens;
  tokens.reserve(words.size());
  for (const Word& word : words) tokens.push_back(tokens_of(word.text));
  const FrameCosts costs(frames, is_separator_);
  std::vector<Placement> placements(words.size());
  for (const Stretch& stretch : divide_at_anchors(words, tokens, heard, frames))
    place_words(costs, tokens, stretch, placements);
  if (std::ranges::all_of(placements, &Placement::is_skipped)) return {};
  return Assembler(costs, std::move(words), tokens, limits_).assemble(placements, seconds);
}

}  // namespace headroom::infer
