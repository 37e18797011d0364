#include "infer/jobs/cutting.h"

#include <algorithm>
#include <cmath>

namespace headroom::infer {
namespace {

// A model emits a word a little after it begins, and before it has faded.
constexpr double kMarginSeconds = 0.3;

double cost_of_cut(const Word& before, const Word& after, double long_pause) {
  const double pause = std::max(after.start - before.end, 0.0);
  if (pause >= long_pause) return -1;
  const bool ends_sentence = std::string_view(".?!").find(before.text.back()) != std::string::npos;
  // With the square, several cuts in real pauses cost less than one between two close words.
  return (ends_sentence ? 0.25 : 1) / std::pow(pause + 0.05, 2);
}

}  // namespace

std::vector<Passage> cut_into_pieces(const Passage& whole, const PieceLimits& limits) {
  const double most_seconds = limits.most_seconds;
  const std::vector<Word>& words = whole.words;
  const auto middle_before = [&](size_t i) { return (words[i - 1].end + words[i].start) / 2; };
  const auto start_of = [&](size_t first) {
    return std::max(words[first].start - kMarginSeconds,
                    first > 0 ? middle_before(first) : whole.start);
  };
  const auto end_of = [&](size_t end) {
    return std::min(words[end - 1].end + kMarginSeconds,
                    end < words.size() ? middle_before(end) : whole.end);
  };

  // The best way to cut the first `end` words, and where its last piece begins.
  std::vector<double> costs(words.size() + 1, HUGE_VAL);
  std::vector<size_t> firsts(words.size() + 1);
  costs[0] = 0;
  for (size_t end = 1; end <= words.size(); ++end) {
    for (size_t first = end; first-- > 0;) {
      if (first + 1 < end && end_of(end) - start_of(first) > most_seconds) break;
      const double cost =
          costs[first] +
          (first > 0 ? cost_of_cut(words[first - 1], words[first], limits.pause_seconds) : 0);
      if (cost >= costs[end]) continue;
      costs[end] = cost;
      firsts[end] = first;
    }
  }

  std::vector<Passage> pieces;
  for (size_t end = words.size(); end > 0; end = firsts[end]) {
    const double start = start_of(firsts[end]);
    const std::span own = std::span(words).subspan(firsts[end], end - firsts[end]);
    // A manifest reads a duration of 0 as all the rest of the file.
    pieces.push_back({start,
                      std::clamp(end_of(end), start + 0.01, start + most_seconds),
                      {own.begin(), own.end()},
                      whole.fields});
  }
  std::ranges::reverse(pieces);
  return pieces;
}

double mean_confidence(std::span<const Word> words) {
  double sum = 0;
  for (const Word& word : words) sum += word.confidence;
  return words.empty() ? 0 : sum / static_cast<double>(words.size());
}

}  // namespace headroom::infer
