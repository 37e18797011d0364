#include "infer/stitcher.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace headroom::infer {
namespace {

using Letters = std::span<const Letter>;

constexpr double kJitterSeconds = 0.5;  // The most that two windows' times for a letter differ.
// The penalty for a cut inside a word, in seconds of distance.
constexpr double kInWordSeconds = 2;

// The earlier window is kept before its letter `left`, and the later one from `right` on.
struct Cut {
  size_t left, right;
};

size_t count_before(Letters letters, double time) {
  return std::partition_point(letters.begin(), letters.end(),
                              [&](const Letter& letter) { return letter.start < time; }) -
         letters.begin();
}

// The pairs of a longest common subsequence, in which a pair counts by how well its times agree.
std::vector<Cut> shared_letters(Letters left, Letters right) {
  const auto likeness = [&](size_t i, size_t j) {
    if (left[i].character != right[j].character) return 0.0;
    return std::max(0.0, 1 - std::abs(left[i].start - right[j].start) / kJitterSeconds);
  };
  std::vector best(left.size() + 1, std::vector<double>(right.size() + 1));
  for (size_t i = left.size(); i-- > 0;) {
    for (size_t j = right.size(); j-- > 0;) {
      best[i][j] = std::max({best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + likeness(i, j)});
    }
  }
  std::vector<Cut> pairs;
  for (size_t i = 0, j = 0; i < left.size() && j < right.size();) {
    if (best[i][j] == best[i + 1][j]) {
      ++i;
    } else if (best[i][j] == best[i][j + 1]) {
      ++j;
    } else {
      pairs.push_back({i++, j++});
    }
  }
  return pairs;
}

// The windows overlap from `start` to `end`.
Cut choose_cut(Letters left, Letters right, double start, double end) {
  const double middle = (start + end) / 2;
  const auto cut_at = [&](double time) {
    return Cut{count_before(left, time), count_before(right, time)};
  };
  Cut best = cut_at(middle);
  double least = HUGE_VAL;
  const auto consider = [&](Cut cut, double time) {
    const bool between_words = (cut.left == left.size() || left[cut.left].starts_word) &&
                               (cut.right == right.size() || right[cut.right].starts_word);
    const double cost = std::abs(time - middle) + (between_words ? 0 : kInWordSeconds);
    if (cost >= least) return;
    best = cut;
    least = cost;
  };

  const size_t skipped = count_before(left, start);
  const Letters early = left.subspan(skipped);
  const Letters late = right.first(count_before(right, end));
  for (const Cut& pair : shared_letters(early, late)) {
    consider({skipped + pair.left, pair.right}, late[pair.right].start);
  }
  std::vector<double> times = {start, end};
  for (const Letters letters : {early, late}) {
    for (const Letter& letter : letters) times.push_back(letter.start);
  }
  std::sort(times.begin(), times.end());
  for (size_t i = 1; i < times.size(); ++i) {
    if (times[i] - times[i - 1] < kJitterSeconds) continue;
    consider(cut_at((times[i - 1] + times[i]) / 2), std::clamp(middle, times[i - 1], times[i]));
  }
  return best;
}

}  // namespace

void Stitcher::add(std::vector<Letter> letters, double start, double end) {
  const Cut cut = start < end_ ? choose_cut(open_, letters, start, end_) : Cut{open_.size(), 0};
  append_letters(Letters(open_).first(cut.left), words_);
  open_ = std::move(letters);
  open_.erase(open_.begin(), open_.begin() + cut.right);
  end_ = end;
}

std::vector<Word> Stitcher::finish() {
  append_letters(open_, words_);
  return std::exchange(*this, {}).words_;
}

}  // namespace headroom::infer
