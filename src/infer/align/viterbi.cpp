#include "infer/align/viterbi.h"

#include <algorithm>

#include "comm/heartbeat.h"

namespace headroom::infer {
namespace {

// In nats. Each way out costs more to begin than to go on with, so that it is taken in one run and
// not in scraps, and so that a word that is merely misheard stays in its place.
constexpr float kToBeginSkipping = 8, kToSkipToken = 1.5;
constexpr float kToBeginPassing = 5, kToPassFrame = 1;

constexpr float kNoPath = -1e30F;

// Before each word, and after the last, lie three states. Then come the word's tokens, with blanks
// between them.
enum GapState { kSkipped, kSilent, kPassing, kGapStates };

int64_t states_of(const std::vector<int32_t>& tokens) {
  return tokens.empty() ? 0 : kGapStates + 2 * std::ssize(tokens) - 1;
}

class Trellis {
 public:
  Trellis(const FrameCosts& costs, const std::vector<std::vector<int32_t>>& words,
          const Stretch& stretch)
      : costs_(costs), words_(words), stretch_(stretch) {
    for (int64_t word = stretch.first_word; word < stretch.end_word; ++word) {
      if (words[word].empty()) continue;
      spelled_.push_back(word);
      gaps_.push_back(gaps_.back() + states_of(words[word]));
    }
    states_ = gaps_.back() + kGapStates;
    scores_.assign(states_, kNoPath);
    steps_.resize(cells_for(words, stretch));
  }

  void fill() {
    scores_[kSilent] = 0;
    skip_words();
    for (int64_t frame = stretch_.first_frame; frame < stretch_.end_frame; ++frame) {
      ++row_;
      before_ = scores_;
      advance(frame);
      skip_words();
    }
  }

  void trace_back(std::vector<Placement>& placements) const {
    int64_t state = best_exit(scores_, gaps_.size() - 1, true);
    for (int64_t row = row_; row > 0;) {
      const size_t gap = std::ranges::upper_bound(gaps_, state) - gaps_.begin() - 1;
      const int64_t place = state - gaps_[gap], frame = stretch_.first_frame + row - 1;
      if (place >= kGapStates) {
        Placement& placement = placements[spelled_[gap]];
        if (placement.is_skipped()) placement.end = frame + 1;
        placement.first = frame;
        placement.cost += emission(frame, words_[spelled_[gap]], place - kGapStates);
      }
      state -= steps_[row * states_ + state];
      if (place != kSkipped) --row;  // Skipping takes no time.
    }
  }

 private:
  float emission(int64_t frame, const std::vector<int32_t>& tokens, int64_t place) const {
    return place % 2 == 0 ? costs_.token(frame, tokens[place / 2]) : costs_.blank(frame);
  }

  // The best state from which to go on after a gap: one of its own, or the last of the word before.
  int64_t best_exit(const std::vector<float>& scores, size_t gap, bool may_have_skipped) const {
    const int64_t first = gaps_[gap];
    int64_t best = first + kSilent;
    if (scores[first + kPassing] > scores[best]) best = first + kPassing;
    if (gap > 0 && scores[first - 1] > scores[best]) best = first - 1;
    return may_have_skipped && scores[first + kSkipped] > scores[best] ? first + kSkipped : best;
  }

  void enter(int64_t state, int64_t from, float score) {
    scores_[state] = score;
    steps_[row_ * states_ + state] = static_cast<int16_t>(state - from);
  }

  void advance(int64_t frame) {
    const float blank = costs_.blank(frame);
    for (size_t gap = 0; gap < gaps_.size(); ++gap) {
      const int64_t exit = best_exit(before_, gap, true), passing = gaps_[gap] + kPassing;
      enter(gaps_[gap] + kSilent, exit, before_[exit] + blank);
      const float begun = before_[exit] - kToBeginPassing;
      enter(passing, begun > before_[passing] ? exit : passing,
            std::max(begun, before_[passing]) + std::max(blank, -kToPassFrame));
      if (gap == spelled_.size()) break;

      const std::vector<int32_t>& tokens = words_[spelled_[gap]];
      for (int64_t place = 0; place < 2 * std::ssize(tokens) - 1; ++place) {
        const int64_t state = gaps_[gap] + kGapStates + place;
        int64_t from = place == 0 ? exit : state - 1;
        if (before_[state] > before_[from]) from = state;
        const bool may_jump =
            place >= 2 && place % 2 == 0 && tokens[place / 2] != tokens[place / 2 - 1];
        if (may_jump && before_[state - 2] > before_[from]) from = state - 2;
        enter(state, from, before_[from] + emission(frame, tokens, place));
      }
    }
  }

  void skip_words() {
    for (size_t gap = 1; gap < gaps_.size(); ++gap) {
      const int64_t exit = best_exit(scores_, gap - 1, false), earlier = gaps_[gap - 1] + kSkipped;
      const float begun = scores_[exit] - kToBeginSkipping;
      enter(gaps_[gap] + kSkipped, begun > scores_[earlier] ? exit : earlier,
            std::max(begun, scores_[earlier]) -
                kToSkipToken * static_cast<float>(words_[spelled_[gap - 1]].size()));
    }
  }

  const FrameCosts& costs_;
  const std::vector<std::vector<int32_t>>& words_;
  Stretch stretch_;
  std::vector<int64_t> spelled_;  // The words that have tokens.
  std::vector<int64_t> gaps_ = {
      0};  // The first state of the gap before each of those, and of the last.
  int64_t states_ = 0, row_ = 0;  // Row 0 is the time before the first frame.
  std::vector<float> scores_, before_;
  std::vector<int16_t> steps_;  // For each row and state, how far back its predecessor lies.
};

float best_in(std::span<const nn::RankedToken> listed) {
  return std::max(listed[0].log_probability, listed[1].log_probability);
}

}  // namespace

FrameCosts::FrameCosts(const Frames& frames, const std::vector<bool>& is_separator)
    : frames_(frames) {
  for (int64_t frame = 0; frame < frames.size(); ++frame) {
    const std::span listed = frames.at(frame);
    float blank = listed[0].log_probability;
    for (const auto& [id, log_probability] : listed.subspan(1)) {
      if (id >= 0 && is_separator[id]) blank = std::max(blank, log_probability);
    }
    blanks_.push_back(std::max(blank - best_in(listed), kFloor));
  }
}

// A token that is not listed is less likely than the last one that is.
float FrameCosts::token(int64_t frame, int32_t id) const {
  const std::span listed = frames_.at(frame);
  const auto found = std::ranges::find(listed, id, &nn::RankedToken::token);
  const float own =
      found != listed.end() ? found->log_probability : listed.back().log_probability - 1;
  return std::max(own - best_in(listed), kFloor);
}

int64_t cells_for(const std::vector<std::vector<int32_t>>& words, const Stretch& stretch) {
  int64_t states = kGapStates;
  for (int64_t word = stretch.first_word; word < stretch.end_word; ++word)
    states += states_of(words[word]);
  return states * (stretch.end_frame - stretch.first_frame + 1);
}

void place_words(const FrameCosts& costs, const std::vector<std::vector<int32_t>>& words,
                 const Stretch& stretch, std::vector<Placement>& placements) {
  comm::heartbeat::beat();
  Trellis trellis(costs, words, stretch);
  trellis.fill();
  trellis.trace_back(placements);
}

}  // namespace headroom::infer
