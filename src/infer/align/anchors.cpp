#include "infer/align/anchors.h"

#include <unordered_map>
#include "base/checksum.h"
#include "base/unicode.h"
#include "infer/scoring/scripts.h"

namespace headroom::infer {
namespace {

// Common words agree by chance, but hardly four in a row. Two have to do where nothing else agrees.
constexpr int kSureRun = 4, kUnsureRun = 2;
// A run that is more common says little about the place, and its matches would fill the memory.
constexpr size_t kMostOccurrences = 200;
// Shorter stretches would save no time worth having, and each cut is a small risk.
constexpr double kShortestStretchSeconds = 15;
constexpr int64_t kMostCells = 100'000'000;

// The middle of a run of words that were both written and heard.
struct Anchor {
  int64_t word, frame;
};

std::vector<uint64_t> hashes_of(const std::vector<Word>& words) {
  std::vector<uint64_t> all;
  for (const Word& word : words) {
    std::vector<char32_t> bare = code_points(in_lower_case(word.text));
    std::erase_if(bare,
                  [](char32_t character) { return !scoring::is_letter_or_number(character); });
    all.push_back(checksum(bare.data(), bare.size() * sizeof(char32_t)));
  }
  return all;
}

class Divider {
 public:
  Divider(const std::vector<Word>& written, const std::vector<std::vector<int32_t>>& tokens,
          const std::vector<Word>& heard, const Frames& frames)
      : written_(hashes_of(written)), heard_(hashes_of(heard)), tokens_(tokens) {
    double end = 0;
    for (const Word& word : heard) {
      const double time = (std::exchange(end, word.end) + word.start - frames.seconds_each) / 2;
      frames_before_.push_back(std::ranges::lower_bound(frames.times, time) - frames.times.begin());
    }
  }

  // The longest chain of matching runs that is in order on both sides (Hunt and Szymanski). Unlike
  // an edit distance, it is not misled by long parts that only one side has.
  std::vector<Anchor> anchors(const Stretch& stretch, int run) const {
    const auto key = [&](const std::vector<uint64_t>& words, int64_t first) {
      return checksum(&words[first], run * sizeof(uint64_t));
    };
    const auto heard_at = [&](int64_t frame) {
      return std::ranges::lower_bound(frames_before_, frame) - frames_before_.begin();
    };
    std::unordered_map<uint64_t, std::vector<int64_t>> places;  // Descending.
    for (int64_t i = heard_at(stretch.end_frame) - run; i >= heard_at(stretch.first_frame); --i)
      places[key(heard_, i)].push_back(i);

    struct Link {
      int64_t word, heard, previous;
    };
    std::vector<Link> links;
    std::vector<int64_t> ends;  // For each length, the chain that ends earliest in the audio.
    for (int64_t word = stretch.first_word; word + run <= stretch.end_word; ++word) {
      const auto found = places.find(key(written_, word));
      if (found == places.end() || found->second.size() > kMostOccurrences) continue;
      for (const int64_t heard : found->second) {
        const auto end = std::ranges::lower_bound(ends, heard, {},
                                                  [&](int64_t link) { return links[link].heard; });
        if (end != ends.end() && links[*end].heard == heard) continue;
        links.push_back({word, heard, end == ends.begin() ? -1 : end[-1]});
        (end == ends.end() ? ends.emplace_back() : *end) = std::ssize(links) - 1;
      }
    }
    std::vector<Anchor> chain;
    for (int64_t link = ends.empty() ? -1 : ends.back(); link >= 0; link = links[link].previous)
      chain.push_back({links[link].word + run / 2, frames_before_[links[link].heard + run / 2]});
    std::ranges::reverse(chain);
    return chain;
  }

  // Minutes without a sure anchor are halved at an unsure one or, for want of that, blindly.
  void add(const Stretch& stretch, std::vector<Stretch>& stretches) const {
    if (cells_for(tokens_, stretch) <= kMostCells) return stretches.push_back(stretch);
    const auto [first_word, end_word, first_frame, end_frame] = stretch;
    const std::vector<Anchor> unsure = anchors(stretch, kUnsureRun);
    const Anchor cut = unsure.empty()
                           ? Anchor{(first_word + end_word) / 2, (first_frame + end_frame) / 2}
                           : unsure[unsure.size() / 2];
    add({first_word, cut.word, first_frame, cut.frame}, stretches);
    add({cut.word, end_word, cut.frame, end_frame}, stretches);
  }

 private:
  std::vector<uint64_t> written_, heard_;
  const std::vector<std::vector<int32_t>>& tokens_;
  std::vector<int64_t> frames_before_;  // A frame in the pause before each word that was heard.
};

}  // namespace

std::vector<Stretch> divide_at_anchors(const std::vector<Word>& written,
                                       const std::vector<std::vector<int32_t>>& tokens,
                                       const std::vector<Word>& heard, const Frames& frames) {
  const Divider divider(written, tokens, heard, frames);
  const std::vector<Anchor> anchors =
      divider.anchors({0, std::ssize(written), 0, frames.size()}, kSureRun);
  const auto are_close = [&](const Anchor& first, const Anchor& second) {
    return static_cast<double>(second.frame - first.frame) * frames.seconds_each <
           kShortestStretchSeconds;
  };
  std::vector<Stretch> stretches;
  Anchor last{0, 0};
  for (size_t i = 0; i < anchors.size(); ++i) {
    // The anchor before a long gap is always taken, so that the gap's stretch holds little else.
    if (are_close(last, anchors[i]) && i + 1 < anchors.size() &&
        are_close(anchors[i], anchors[i + 1]))
      continue;
    divider.add({last.word, anchors[i].word, last.frame, anchors[i].frame}, stretches);
    last = anchors[i];
  }
  divider.add({last.word, std::ssize(written), last.frame, frames.size()}, stretches);
  return stretches;
}

}  // namespace headroom::infer
