#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/augment/augmenter.h"
#include "data/store/corpus.h"
#include "data/text/tokenizer.h"
#include "nn/micro_batch.h"
#include "plan/planner.h"

namespace headroom::plan {

using nn::UtteranceSize;

struct Survey;

// What the memory planner needs to know about a run's utterances.
struct Workload {
  using Visit = std::function<void(int64_t index, int frames, std::string_view text)>;

  double frames_per_second;
  std::function<void(const Visit&)> scan;
  std::function<int(std::string_view text)> count_tokens;  // The count is at most text.size() + 1.
  std::function<std::string(int64_t index)> id;

  // The largest factor by which augmentation can lengthen an utterance, and the most silence that
  // it then adds. The frames that `scan` reports already include both.
  double growth = 1, silent_frames = 0;
  bool lengths_vary = false;     // Augmentation may draw an utterance shorter than `scan` reports.
  int64_t waveform_samples = 0;  // The most samples that one loader thread holds at once.
  data::Mix mix;
  bool is_waveforms = false;       // True if every store holds audio, and none holds features.
  const Survey* survey = nullptr;  // If one has been made already.

  bool lengthens() const { return growth > 1 || silent_frames > 0; }
  // The length as recorded, of an utterance for which `scan` reports so many frames.
  double recorded_frames(double frames) const {
    return std::max(frames - silent_frames, 1.0) / growth;
  }

  // Makes `scan` report each utterance at the greatest length that augmentation can give it.
  void augment(const data::AugmentationConfig& config, const data::FrontEndConfig& front_end,
               int64_t noise_samples);
};

inline constexpr double kAssumedTokensPerSecond = 4.5;

// The corpus, tokenizer and augmenter must outlive the result. `weights` is empty, or has one
// weight for each store. Its `scan` covers only the `portion`.
Workload workload_of(const data::Corpus& corpus, const data::Tokenizer& tokenizer,
                     const data::Augmenter* augmenter = nullptr,
                     const std::vector<double>& weights = {}, data::Portion portion = {});
// A workload for planning without data: three utterances, within 1/15 of `seconds` in length.
Workload assumed_workload(const data::FrontEndConfig& front_end, double seconds);

// What one pass over a workload shows.
struct Survey {
  int64_t utterances = 0, frames = 0;
  int64_t sampled_frames = 0, sampled_tokens = 0;  // Of the utterances that were tokenized.
  UtteranceSize bound{};                           // No utterance has more frames or more tokens.
  UtteranceSize longest{};

  Survey() = default;
  explicit Survey(const Workload& workload);
  // Adds the survey of the next portion.
  Survey& operator+=(const Survey& next);
  UtteranceSize with_frames(int64_t count) const;
  // The largest factor by which augmentation lengthens a typical utterance.
  double typical_growth(const Workload& workload) const;
  UtteranceSize typical() const { return with_frames(frames / utterances); }
};

// Which utterances fit a budget alone.
struct FitCheck {
  std::vector<int64_t> too_large;  // Indices, ascending.
  int64_t too_large_frames = 0;
  int too_large_tokens = 0;  // The most tokens in any of the `too_large` utterances.
  UtteranceSize longest{};   // The longest utterance that fits.

  FitCheck(const Workload& workload, const Survey& survey, const Planner& planner, int64_t budget);
};

// Returns the fraction of the sampled audio that these utterances make up, given the stores'
// weights. `indices` must ascend.
double share_of_audio(const Workload& workload, const std::vector<int64_t>& indices);

// The shape of a micro-batch in which these utterances form one group, and so share batch
// statistics.
graph::BatchShape one_group(const std::vector<UtteranceSize>& utterances);

}  // namespace headroom::plan
