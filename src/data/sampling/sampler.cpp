#include "data/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "base/error.h"
#include "data/store/corpus.h"

namespace headroom::data {
namespace {

constexpr double kBelowRounding = 1 - 1e-9;

int64_t to_ticks(double seconds) {
  return std::max<int64_t>(std::llround(std::min(seconds, 1e9) * 1e6), 1);
}

}  // namespace

Mix mix_of(const std::vector<int64_t>& sizes, const std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  Mix mix(weights.size());
  for (size_t i = 0; i < mix.size(); ++i) mix[i] = {sizes.at(i), weights[i] / total};
  return mix;
}

Sampler::Sampler(const Corpus& corpus, double batch_seconds, uint64_t seed,
                 const std::vector<double>& weights)
    : Sampler(
          corpus.size(),
          [&corpus](int64_t index) {
            return Length{corpus.frames(index), corpus.seconds(index)};
          },
          batch_seconds, seed, mix_of(corpus.store_sizes(), weights)) {}

Sampler::Sampler(int64_t size, Lengths lengths, double batch_seconds, uint64_t seed, const Mix& mix)
    : lengths_(std::move(lengths)), step_ticks_(to_ticks(batch_seconds)) {
  const RandomKey key = root_key(seed, RandomPurpose::kShuffle);
  const auto ticks = [this](int64_t index) { return ticks_of(lengths_(index)); };
  int64_t first = 0;
  for (const auto& [utterances, share] : mix.empty() ? Mix{{size, 1}} : mix) {
    if (utterances < 1) refuse("there are no utterances to train on. Check data.train.");
    parts_.push_back(
        {Stream(first, utterances, ticks, mix.size() > 1 ? key.derive(parts_.size()) : key),
         share});
    epoch_ticks_ += parts_.back().stream.epoch_ticks();
    first += utterances;
  }
}

std::vector<Draw> Sampler::step(int64_t step) {
  const int64_t end = step * step_ticks_;
  const int64_t start = end - step_ticks_;
  if (std::exchange(next_step_, 0) != step) rewind(start);

  using Turn = std::pair<double, size_t>;  // A part's due time, and its index.
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> waiting;
  int64_t now = 0, position = 0;
  for (size_t part = 0; part < parts_.size(); ++part) {
    waiting.emplace(parts_[part].due(), part);
    now += parts_[part].stream.ticks();
    position += parts_[part].stream.position();
  }
  std::vector<Draw> draws;
  for (; now < end; ++position) {
    const size_t part = waiting.top().second;
    Stream& stream = parts_[part].stream;
    const int64_t index = stream.index();
    const Length length = lengths_(index);
    if (now >= start) draws.push_back({index, position, length.frames, length.seconds});
    const int64_t ticks = ticks_of(length);
    now += ticks;
    stream.advance(ticks);
    waiting.pop();
    waiting.emplace(parts_[part].due(), part);
  }
  next_step_ = step + 1;
  return draws;
}

// Positions the streams at or before time `ticks` of the mix, just past the utterances that are due
// before an earlier moment. Each part overshoots that moment by less than its longest utterance, so
// the moment is `ticks` minus those lengths.
void Sampler::rewind(int64_t ticks) {
  for (const Part& part : parts_) ticks -= part.stream.longest_ticks();
  const double moment = static_cast<double>(std::max<int64_t>(ticks, 0)) * kBelowRounding;
  for (Part& part : parts_) {
    part.stream.rewind(static_cast<int64_t>(moment * part.share * kBelowRounding));
    while (part.due() < moment) part.stream.advance(ticks_of(lengths_(part.stream.index())));
  }
}

int64_t Sampler::steps_for_epochs(double epochs) const {
  const double steps = epochs * static_cast<double>(epoch_ticks_) / step_ticks_;
  return static_cast<int64_t>(std::clamp(std::ceil(steps), 1.0, 0x1p62));
}

double Sampler::epoch_at(int64_t step) const {
  return static_cast<double>(step) * step_ticks_ / epoch_ticks_;
}

std::vector<double> Sampler::passes_in_epoch() const {
  std::vector<double> passes;
  passes.reserve(parts_.size());
  for (const Part& part : parts_)
    passes.push_back(part.share * epoch_ticks_ / part.stream.epoch_ticks());
  return passes;
}

int64_t Sampler::ticks_of(Length length) const {
  return std::min(to_ticks(length.seconds), step_ticks_);
}

}  // namespace headroom::data
