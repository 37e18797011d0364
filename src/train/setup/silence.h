#pragma once

#include <cmath>

#include "train/setup/learner.h"

namespace headroom::train {

// A micro-batch of silent utterances of the usual length, with about `frames` frames in all.
class Silence {
 public:
  Silence(const TrainingGraph& training_graph, const Config& config, int64_t frames) {
    const data::FrontEndConfig& front_end = config.features;
    const double frames_per_second = static_cast<double>(front_end.sample_rate) / front_end.hop;
    const auto count = static_cast<int>(
        std::ceil(static_cast<double>(frames) / frames_per_second / config.memory.assumed_seconds));
    const auto length = static_cast<int>(frames / count);
    const auto tokens =
        static_cast<size_t>(length / frames_per_second * plan::kAssumedTokensPerSecond);
    utterance_ = {.tokens = std::vector<int32_t>(tokens + 1),
                  .features = std::vector<float>(int64_t{length} * training_graph.model->mel_bins),
                  .frames = length,
                  .samples = std::vector<float>(front_end.samples_for(length))};
    batch_ = {std::vector<const data::Utterance*>(count, &utterance_), std::vector(count, 1)};
  }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;

  const nn::MicroBatch& batch() const { return batch_; }

 private:
  data::Utterance utterance_;
  nn::MicroBatch batch_;
};

}  // namespace headroom::train
