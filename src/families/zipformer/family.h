#pragma once

#include "families/entry.h"
#include "families/zipformer/chunks.h"
#include "families/zipformer/config.h"
#include "families/zipformer/ramps.h"

namespace headroom::zipformer {

class Family final : public nn::FamilyOf<Family> {
 public:
  Traits traits() const override {
    return {.name = "zipformer", .title = "Zipformer", .adapted = "encoder.encoders"};
  }
  void declare_architecture(Schema& schema) override { config.declare(schema); }
  void declare_training(Schema& schema) override {
    chunks.declare(schema);
    ramps.declare(schema);
  }
  void validate(const nn::ModelConfig& /*model*/) const override {
    config.validate();
    if (config.causal) chunks.validate(config);
  }
  void validate_for_training(const nn::ModelConfig& model,
                             const data::FrontEndConfig& features) const override;
  void canonicalize() override { config.spell_out(); }
  Subsampling subsampling() const override { return {Config::kSubsampling, Config::kFramesForOne}; }
  std::optional<nn::Streaming> streaming(const nn::ModelConfig& model) const override;
  // Its balancers and whitening take statistics over a group.
  BatchStatistics batch_statistics() const override { return BatchStatistics::kAlways; }
  std::unique_ptr<nn::Model> build(const nn::ModelSpec& spec) const override;
  std::vector<nn::Choice> fine_tuning_defaults(const nn::ModelConfig& model,
                                               std::optional<double> learning_rate) const override;
  std::vector<ops::OpCase> op_cases() const override;

  Config config;
  ChunkConfig chunks;
  RampConfig ramps;
};

families::Entry entry();

}  // namespace headroom::zipformer
