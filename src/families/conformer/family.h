#pragma once

#include "families/conformer/config.h"
#include "families/entry.h"

namespace headroom::conformer {

// Conformer and FastConformer, which NVIDIA's Parakeet models use.
class Family final : public nn::FamilyOf<Family> {
 public:
  Traits traits() const override {
    return {.name = "conformer",
            .title = "Conformer",
            .uses_encoder_sizes = true,
            .masks_attention = true,
            .adapted = "encoder.layers"};
  }
  void declare_architecture(Schema& schema) override { config.declare(schema); }
  void validate(const nn::ModelConfig& /*model*/) const override { config.validate(); }
  Subsampling subsampling() const override {
    return {config.subsampling_factor,
            config.causal_subsampling ? 2 - config.subsampling_factor : 1};
  }
  std::optional<nn::Streaming> streaming(const nn::ModelConfig& model) const override;
  BatchStatistics batch_statistics() const override {
    return config.conv_norm == Config::ConvNorm::kBatch ? BatchStatistics::kUnlessFrozen
                                                        : BatchStatistics::kNone;
  }
  std::unique_ptr<nn::Model> build(const nn::ModelSpec& spec) const override;

  Config config;
};

// The config's family must be this one.
Architecture architecture_of(const nn::ModelConfig& model);

families::Entry entry();

}  // namespace headroom::conformer
