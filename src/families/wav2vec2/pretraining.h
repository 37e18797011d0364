#pragma once

#include "families/wav2vec2/contrastive_head.h"
#include "nn/model.h"

namespace headroom::wav2vec2 {

// The encoder with its contrastive head, which learns from audio that has no transcripts.
class Pretraining final : public nn::Model {
 public:
  Pretraining(const nn::ModelSpec& spec, const Config& own, const MaskingConfig& masking,
              const ContrastiveConfig& contrastive);

  int width() const override { return encoder_.width(); }
  // Each is a mean over the masked frames.
  std::vector<std::string> metric_names() const override {
    return {"contrastive_accuracy", "chance_accuracy", "codebook_use"};
  }

 private:
  class ContrastNetwork;

  std::unique_ptr<nn::Network> build_network(const nn::NetworkOptions& options) const override;

  ContrastiveConfig contrastive_;
  Encoder encoder_;
  ContrastiveHead head_;
};

}  // namespace headroom::wav2vec2
