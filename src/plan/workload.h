#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/augment/augmenter.h"
#include "data/store/corpus.h"
#include "data/text/tokenizer.h"
#include "nn/speech_graph.h"
#include "plan/planner.h"

namespace headroom::plan {

using nn::UtteranceSize;

// The utterances that a run will meet, as far as memory cares.
struct Workload {
  using Visit = std::function<void(int64_t index, int frames, std::string_view text)>;

  double frames_per_second;
  std::function<void(const Visit&)> scan;
  std::function<int(std::string_view text)> count_tokens;  // At most its bytes + 1.
  std::function<std::string(int64_t index)> id;

  // Augmentation makes no utterance longer than `scan` says, which is this many times its length.
  double growth = 1;
  bool lengths_vary = false;     // A visit may be shorter than that.
  int64_t waveform_samples = 0;  // Most that one loader thread works on at once.
  data::Mix mix;
  bool is_waveforms = false;  // No store holds features.

  // Each utterance becomes as long as it can be drawn.
  void augment(const data::AugmentationConfig& config, const data::FrontEndConfig& front_end,
               int64_t noise_samples);
};

inline constexpr double kAssumedTokensPerSecond = 4.5;

// The first three must outlive it. `weights` is empty, or has one for each store.
Workload workload_of(const data::Corpus& corpus, const data::Tokenizer& tokenizer,
                     const data::Augmenter* augmenter = nullptr,
                     const std::vector<double>& weights = {});
// Utterances within 1/15 of this length.
Workload assumed_workload(const data::FrontEndConfig& front_end, double seconds);

// What one pass over a workload shows.
struct Survey {
  int64_t utterances = 0, frames = 0;
  double tokens_per_frame = 0;
  UtteranceSize bound{};  // No utterance has more frames or more tokens.
  UtteranceSize longest{};

  explicit Survey(const Workload& workload);
  UtteranceSize with_frames(int64_t count) const;
  UtteranceSize typical() const { return with_frames(frames / utterances); }
};

// Which utterances fit a budget alone.
struct FitCheck {
  std::vector<int64_t> too_large;  // Indices, ascending.
  int64_t too_large_frames = 0;
  int too_large_tokens = 0;  // Most in one of them.
  UtteranceSize longest{};   // Of those that fit.

  FitCheck(const Workload& workload, const Survey& survey, const Planner& planner, int64_t budget);
};

// The part of all audio drawn that these utterances make up. The indices ascend.
double share_of_audio(const Workload& workload, const std::vector<int64_t>& indices);

// Utterances that share statistics.
graph::BatchShape one_group(const std::vector<UtteranceSize>& utterances);

}  // namespace headroom::plan
