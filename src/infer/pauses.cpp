#include "infer/pauses.h"

#include <algorithm>
#include <numeric>

#include "data/features/front_end.h"

namespace headroom::infer {
namespace {

constexpr int kTail = data::FrontEndConfig::kTailFrames;
// The silence of a stop consonant is shorter than this, so it does not pass for a pause.
constexpr int kPauseFrames = 24;
constexpr int kFewestLoudFrames = 200;

auto frame_start(const data::Utterance& utterance, int frame) {
  return utterance.features.begin() + frame * (std::ssize(utterance.features) / utterance.frames);
}

class Levels {
 public:
  explicit Levels(const data::Utterance& utterance) : frames_(utterance.frames - kTail) {
    for (int frame = 0; frame < frames_; ++frame) {
      sums_.push_back(std::accumulate(frame_start(utterance, frame),
                                      frame_start(utterance, frame + 1), sums_.back()));
    }
  }

  int frames() const { return frames_; }
  // The mean over the kPauseFrames around it.
  double at(int frame) const {
    const int from = std::clamp(frame - kPauseFrames / 2, 0, frames_ - 1);
    const int end = std::min(frame + kPauseFrames / 2, frames_);
    return (sums_[end] - sums_[from]) / (end - from);
  }
  int quietest(int first, int last) const {
    int best = last;
    for (int frame = last; frame >= first; --frame) {
      if (at(frame) < at(best)) best = frame;
    }
    return best;
  }

 private:
  int frames_;
  std::vector<double> sums_ = {0};
};

Piece piece_of(const data::Utterance& whole, int first, int end) {
  data::Utterance piece{.id = whole.id,
                        .features = {frame_start(whole, first), frame_start(whole, end)},
                        .frames = end - first + kTail,
                        .seconds = whole.seconds * (end - first) / (whole.frames - kTail),
                        .key = whole.key,
                        .language = whole.language};
  for (int i = 0; i < kTail; ++i) {
    piece.features.insert(piece.features.end(), frame_start(whole, whole.frames - 1),
                          whole.features.end());
  }
  return {first, std::move(piece)};
}

}  // namespace

std::vector<Piece> cut_at_pauses(const data::Utterance& whole, int most_frames) {
  const Levels levels(whole);
  const int frames = levels.frames(), room = most_frames - kTail;
  std::vector<Piece> pieces;
  for (int first = 0, end = 0; first < frames; first = end) {
    end = frames - first <= room ? frames : levels.quietest(first + room - room / 3, first + room);
    pieces.push_back(piece_of(whole, first, end));
  }
  return pieces;
}

std::vector<Piece> cut_in_two(const data::Utterance& whole, int frame) {
  return {piece_of(whole, 0, frame), piece_of(whole, frame, whole.frames - kTail)};
}

std::optional<Omission> largest_omission(const data::Utterance& utterance,
                                         const std::vector<nn::TimedLabel>& labels) {
  if (labels.empty()) return std::nullopt;
  const Levels levels(utterance);
  std::vector<double> spoken;
  std::vector<int> marks = {0};
  for (const nn::TimedLabel& label : labels) {
    spoken.push_back(levels.at(label.first));
    marks.push_back(std::min(label.first, levels.frames()));
  }
  marks.push_back(levels.frames());
  std::ranges::sort(spoken);
  // One speaker may be much quieter than another.
  const double quiet_speech = spoken[spoken.size() / 10];

  std::optional<Omission> largest;
  int most_loud = kFewestLoudFrames - 1;
  for (size_t i = 1; i < marks.size(); ++i) {
    const int first = marks[i - 1], frames = marks[i] - first;
    int loud = 0;
    for (int frame = first; frame < marks[i]; ++frame)
      loud += levels.at(frame) >= quiet_speech ? 1 : 0;
    if (loud <= most_loud) continue;
    most_loud = loud;
    largest = {frames, levels.quietest(first + frames / 4, marks[i] - frames / 4)};
  }
  return largest;
}

}  // namespace headroom::infer
