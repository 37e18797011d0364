#include "plan/workload.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace headroom::plan {
namespace {

bool within(UtteranceSize a, UtteranceSize b) {
  return a.frames <= b.frames && a.tokens <= b.tokens;
}

// Decides which utterance sizes fit, and computes few layouts even for a corpus of millions. Peak
// memory is not monotonic in length, so the result for one size is reused for others only if it is
// well below or well above the budget.
class Frontier {
 public:
  Frontier(const Planner& planner, int64_t budget) : planner_(planner), budget_(budget) {}

  bool all_fit_within(UtteranceSize bound) {
    const auto covers = [&](UtteranceSize known) { return within(bound, known); };
    if (std::any_of(roomy_.begin(), roomy_.end(), covers)) return true;
    const UtteranceSize round = {rounded_up(bound.frames), rounded_up(bound.tokens)};
    if (bytes_of(round) > budget_ - budget_ / 4) return false;
    std::erase_if(roomy_, [&](UtteranceSize known) { return within(known, round); });
    roomy_.push_back(round);
    return true;
  }

  bool fits(UtteranceSize size) {
    if (all_fit_within(size)) return true;
    if (bytes_of({rounded_down(size.frames), rounded_down(size.tokens)}) > budget_ + budget_ / 3)
      return false;
    return bytes_of(size) <= budget_;
  }

 private:
  static int grain(int count) {
    return std::max<int>(std::bit_floor(static_cast<unsigned>(count)) / 8, 1);
  }
  static int rounded_up(int count) { return round_up(count, grain(count)); }
  static int rounded_down(int count) { return count - count % grain(count); }

  int64_t bytes_of(UtteranceSize size) {
    const auto [entry, is_new] = bytes_.try_emplace({size.frames, size.tokens});
    if (is_new) entry->second = planner_.least_bytes(one_group({size}));
    return entry->second;
  }

  const Planner& planner_;
  int64_t budget_;
  std::vector<UtteranceSize> roomy_;
  std::map<std::pair<int, int>, int64_t> bytes_;
};

int most_tokens(std::string_view text) { return static_cast<int>(text.size()) + 1; }

double frame_rate(const data::FrontEndConfig& front_end) {
  return static_cast<double>(front_end.sample_rate) / front_end.hop;
}

}  // namespace

graph::BatchShape one_group(const std::vector<UtteranceSize>& utterances) {
  return nn::shape_of(utterances, {static_cast<int>(utterances.size())});
}

void Workload::augment(const data::AugmentationConfig& config,
                       const data::FrontEndConfig& front_end, int64_t noise_samples) {
  growth = config.growth();
  lengths_vary = config.speed.prob > 0 || config.stretch.prob > 0 || config.silence.prob > 0;
  const double silence = config.silence.most_seconds() * front_end.sample_rate;
  silent_frames = config.silence.most_seconds() * frames_per_second;
  waveform_samples =
      std::llround(static_cast<double>(waveform_samples) * growth + silence) + noise_samples;
  if (!lengthens()) return;
  scan = [plain = std::move(scan), front_end, silence, factor = growth](const Visit& visit) {
    plain([&](int64_t index, int frames, std::string_view text) {
      const double samples =
          factor * static_cast<double>(front_end.samples_for(frames + 1)) + silence;
      visit(index, static_cast<int>(front_end.frames(std::llround(samples))), text);
    });
  };
}

double Survey::typical_growth(const Workload& workload) const {
  if (workload.silent_frames == 0 || utterances == 0) return workload.growth;
  const double mean = static_cast<double>(frames) / static_cast<double>(utterances);
  return mean / workload.recorded_frames(mean);
}

Workload workload_of(const data::Corpus& corpus, const data::Tokenizer& tokenizer,
                     const data::Augmenter* augmenter, const std::vector<double>& weights,
                     data::Portion portion) {
  Workload workload{.frames_per_second = frame_rate(corpus.front_end()),
                    .scan =
                        [&corpus, augmenter, portion](const Workload::Visit& visit) {
                          corpus.for_each_text(
                              [&](int64_t index, std::string_view text) {
                                visit(index,
                                      augmenter != nullptr ? augmenter->trimmed_frames(index)
                                                           : corpus.frames(index),
                                      text);
                              },
                              portion);
                        },
                    .count_tokens =
                        [&tokenizer](std::string_view text) {
                          return static_cast<int>(tokenizer.encode(text).size());
                        },
                    .id = [&corpus](int64_t index) { return corpus.id(index); },
                    .waveform_samples = corpus.longest_waveform(),
                    .mix = data::mix_of(corpus.store_sizes(), weights),
                    .is_waveforms = corpus.store_of_features().empty()};
  if (augmenter != nullptr)
    workload.augment(augmenter->config(), corpus.front_end(), augmenter->longest_noise());
  return workload;
}

Workload assumed_workload(const data::FrontEndConfig& front_end, double seconds) {
  const double rate = frame_rate(front_end);
  return {rate,
          [=](const Workload::Visit& visit) {
            for (int index = 0; index < 3; ++index) {
              const double length = seconds * (14 + index) / 15;
              visit(index, std::max(1, static_cast<int>(length * rate)),
                    std::string(std::lround(length * kAssumedTokensPerSecond), 'x'));
            }
          },
          [](std::string_view text) { return static_cast<int>(text.size()); },
          [](int64_t index) { return "assumed-" + std::to_string(index); }};
}

Survey::Survey(const Workload& workload) {
  workload.scan([&](int64_t index, int count, std::string_view text) {
    ++utterances;
    frames += count;
    bound = {std::max(bound.frames, count), std::max(bound.tokens, most_tokens(text))};
    if (count > longest.frames) longest = {count, workload.count_tokens(text)};
    if (index >= 1000 && index % 997 != 0) return;
    sampled_frames += count;
    sampled_tokens += workload.count_tokens(text);
  });
}

Survey& Survey::operator+=(const Survey& next) {
  for (const auto sum :
       {&Survey::utterances, &Survey::frames, &Survey::sampled_frames, &Survey::sampled_tokens})
    this->*sum += next.*sum;
  bound = {std::max(bound.frames, next.bound.frames), std::max(bound.tokens, next.bound.tokens)};
  if (next.longest.frames > longest.frames) longest = next.longest;
  return *this;
}

UtteranceSize Survey::with_frames(int64_t count) const {
  const double tokens_per_frame =
      static_cast<double>(sampled_tokens) / static_cast<double>(sampled_frames);
  return {static_cast<int>(count),
          static_cast<int>(std::ceil(tokens_per_frame * static_cast<double>(count)))};
}

FitCheck::FitCheck(const Workload& workload, const Survey& survey, const Planner& planner,
                   int64_t budget) {
  Frontier frontier(planner, budget);
  if (frontier.all_fit_within(survey.bound)) {
    longest = survey.longest;
    return;
  }
  workload.scan([&](int64_t index, int frames, std::string_view text) {
    if (frontier.all_fit_within({frames, most_tokens(text)}) ||
        frontier.fits({frames, workload.count_tokens(text)})) {
      if (frames > longest.frames) longest = {frames, workload.count_tokens(text)};
    } else {
      too_large.push_back(index);
      too_large_frames += frames;
      too_large_tokens = std::max(too_large_tokens, workload.count_tokens(text));
    }
  });
}

double share_of_audio(const Workload& workload, const std::vector<int64_t>& indices) {
  if (indices.empty()) return 0;
  const data::Mix mix = workload.mix.empty() ? data::Mix{{INT64_MAX, 1}} : workload.mix;
  std::vector<double> all(mix.size()), chosen(mix.size());
  size_t part = 0;
  int64_t end = mix.front().utterances;
  workload.scan([&](int64_t index, int frames, std::string_view /*text*/) {
    while (index >= end) end += mix[++part].utterances;
    all[part] += frames;
    if (std::binary_search(indices.begin(), indices.end(), index)) chosen[part] += frames;
  });
  double share = 0;
  for (size_t i = 0; i < mix.size(); ++i) share += mix[i].share * chosen[i] / std::max(all[i], 1.0);
  return share;
}

}  // namespace headroom::plan
