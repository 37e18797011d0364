#pragma once

#include "families/entry.h"
#include "families/wav2vec2/config.h"

namespace headroom::wav2vec2 {

class Family final : public nn::FamilyOf<Family> {
 public:
  Traits traits() const override {
    return {.name = "wav2vec2",
            .title = "wav2vec 2.0",
            .uses_encoder_sizes = true,
            .takes_waveforms = true,
            .has_pretraining = true,
            .adapted = "wav2vec2.encoder.layers"};
  }
  void declare_architecture(Schema& schema) override { config.declare(schema); }
  void declare_training(Schema& schema) override;
  void validate(const nn::ModelConfig& model) const override {
    config.validate(model.encoder.width);
  }
  void validate_for_training(const nn::ModelConfig& model,
                             const data::FrontEndConfig& features) const override;
  Subsampling subsampling() const override {
    return {config.samples_per_frame(), config.receptive_field()};
  }
  bool freezes(const std::string& tensor) const override {
    return freeze_feature_extractor && tensor.starts_with("wav2vec2.feature_extractor.");
  }
  std::unique_ptr<nn::Model> build(const nn::ModelSpec& spec) const override;
  std::vector<nn::Choice> fine_tuning_defaults(const nn::ModelConfig& model,
                                               std::optional<double> learning_rate) const override;
  std::vector<std::string> fine_tuning_keys() const override;
  std::vector<ops::OpCase> op_cases() const override;

  Config config;
  MaskingConfig masking;
  ContrastiveConfig contrastive;
  bool freeze_feature_extractor = false;
};

families::Entry entry();

}  // namespace headroom::wav2vec2
