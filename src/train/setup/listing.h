#pragma once

#include <deque>

#include "data/sampling/sampler.h"
#include "data/sources/source.h"
#include "plan/workload.h"
#include "train/setup/config.h"

namespace headroom::train {

// The lengths and transcripts of a run's utterances, whether or not they are in stores yet. Those
// of stores come first. Of other sources only the lines are read, unless they state no duration.
class Listing {
 public:
  // `weights` is empty, or has one for each path. `key` names the paths in messages.
  Listing(const Config& config, const data::SourceOptions& source_options, std::string_view key,
          const std::vector<fs::path>& paths, const std::vector<double>& weights = {});
  // The corpus must outlive it. `weights` is empty, or has one for each of its stores.
  explicit Listing(const data::Corpus& corpus, const std::vector<double>& weights = {});

  int64_t size() const { return stored() + std::ssize(listed_); }
  double total_seconds() const;
  // The seconds of audio that a weighted mix draws during one pass over its first corpus. Without
  // weights, it is the total duration.
  double seconds_to_pass_first() const;
  data::Sampler::Length length(int64_t index) const;
  std::string id(int64_t index) const;
  void scan(const plan::Workload::Visit& visit, data::Portion portion = {}) const;
  // Reads the audio of these utterances, whose indices ascend. It passes over a bad entry.
  using FeaturesVisit = std::function<void(int64_t index, std::span<const float> features)>;
  void read_features(std::span<const int64_t> indices, const FeaturesVisit& visit) const;

  data::Languages languages(data::Portion portion = {}) const;

  const data::Mix& mix() const { return mix_; }
  bool has_exact_lengths() const { return listed_.empty(); }  // Manifests round their durations.
  const data::Corpus* stores() const { return stores_; }
  bool is_waveforms(const Config& config) const;                  // Once it is prepared.
  int64_t longest_waveform() const { return longest_waveform_; }  // In samples.

  // The sample rate assumed for recordings that have not been opened. It is high, so that memory
  // estimates err on the safe side.
  static constexpr int kAssumedSampleRate = 48'000;

 private:
  struct Listed {
    std::string id, text;
    data::Sampler::Length length;
    int64_t entry;  // Its place among all the sources' entries, bad ones too.
  };

  int64_t stored() const { return stores_ != nullptr ? stores_->size() : 0; }
  void read_lines(const data::Source& source, const Config& config);

  data::FrontEndConfig front_end_;
  std::unique_ptr<data::Corpus> own_stores_;
  const data::Corpus* stores_ = nullptr;
  std::vector<std::unique_ptr<data::Source>> sources_;
  std::deque<Listed> listed_;
  data::Languages listed_languages_;  // With indices into `listed_`.
  int64_t entries_ = 0;
  data::Mix mix_;
  size_t first_in_mix_ = 0;  // The index in `mix_` of the first path's corpus.
  int64_t longest_waveform_ = 0;
};

}  // namespace headroom::train
