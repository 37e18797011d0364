#include "infer/stream/live.h"

#include "base/unicode.h"
#include "infer/scoring/scripts.h"

namespace headroom::infer {
namespace {

// A token's text may depend on so many before it.
constexpr int64_t kRecentLabels = 8;

// A character that is spelled byte by byte decodes as U+FFFD until it is complete.
std::vector<Letter> without_incomplete(std::vector<Letter> letters) {
  while (!letters.empty() && letters.back().character == U'\uFFFD') letters.pop_back();
  return letters;
}

}  // namespace

LiveDecoder::LiveDecoder(const StreamModel& model, const data::FrontEnd& front_end,
                         const data::Tokenizer& tokenizer)
    : model_(model),
      front_end_(front_end.config()),
      tokenizer_(tokenizer),
      feature_stream_(front_end),
      batch_(model, 1) {}

LiveDecoder::News LiveDecoder::hear(std::span<const float> samples, bool is_end) {
  feature_stream_.add(samples, is_end, features_);
  const nn::ChunkWindows& windows = model_.windows;
  const int64_t end = first_frame_ + std::ssize(features_) / front_end_.mel_bins;
  std::vector<nn::TimedLabel> labels = recent_;
  while (is_end ? windows.frames(batch_.next_chunk(), end) > 0
                : windows.end(batch_.next_chunk()) <= end) {
    const StreamBatch::Arrived arrived{"the stream", features_, first_frame_,
                                       end,          &labels,   !is_end};
    batch_.advance({&arrived, 1});
  }
  if (is_end && !labels.empty() && labels.back().end > end)
    labels.back().end = static_cast<int>(end);
  const int64_t first_needed = std::min(windows.first(batch_.next_chunk()), end);
  features_.erase(features_.begin(),
                  features_.begin() + (first_needed - first_frame_) * front_end_.mel_bins);
  first_frame_ = first_needed;
  return labels == recent_ ? News{} : news_in(labels);
}

LiveDecoder::News LiveDecoder::news_in(const std::vector<nn::TimedLabel>& labels) {
  const auto letters = [&] {
    return without_incomplete(letters_of(tokenizer_, recent_, 0, front_end_.hop_ms() / 1000));
  };
  const std::vector<Letter> before = letters();
  recent_ = labels;
  const std::vector<Letter> after = letters();
  recent_.erase(recent_.begin(), recent_.end() - std::min(kRecentLabels, std::ssize(recent_)));
  if (before.empty()) return {.letters = after};
  if (after.size() < before.size()) return {};

  News news;
  const Letter& last = after[before.size() - 1];
  if (last.end != before.back().end && scoring::is_letter_or_number(last.character))
    news.last_end = last.end;
  // An accent or a jamo may have joined the last letter that was given. It then follows on its own.
  const std::vector<char32_t> was = code_points(to_nfd(to_utf8(before.back().character)));
  const std::vector<char32_t> is = code_points(to_nfd(to_utf8(last.character)));
  for (size_t i = was.size(); i < is.size(); ++i)
    news.letters.push_back({is[i], false, last.start, last.end});
  news.letters.insert(news.letters.end(), after.begin() + std::ssize(before), after.end());
  return news;
}

}  // namespace headroom::infer
