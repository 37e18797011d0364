#pragma once

#include "data/features/feature_stream.h"
#include "infer/letters.h"
#include "infer/stream/stream_batch.h"

namespace headroom::infer {

// Decodes one stream of audio as it arrives. Its memory does not grow with the stream.
class LiveDecoder {
 public:
  // The arguments must outlive it.
  LiveDecoder(const StreamModel& model, const data::FrontEnd& front_end,
              const data::Tokenizer& tokenizer);

  struct News {
    std::optional<double> last_end;  // Of the last letter before these, if that has changed.
    std::vector<Letter> letters;     // None is ever taken back.
  };
  News hear(std::span<const float> samples, bool is_end);

 private:
  // `labels` begin with `recent_`, and replace it.
  News news_in(const std::vector<nn::TimedLabel>& labels);

  const StreamModel& model_;
  const data::FrontEndConfig& front_end_;
  const data::Tokenizer& tokenizer_;
  data::FeatureStream feature_stream_;
  StreamBatch batch_;
  std::vector<float> features_;
  int64_t first_frame_ = 0;  // Of `features_`.
  std::vector<nn::TimedLabel> recent_;
};

}  // namespace headroom::infer
