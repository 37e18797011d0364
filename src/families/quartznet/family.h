#pragma once

#include "families/entry.h"
#include "families/quartznet/config.h"

namespace headroom::quartznet {

class Family final : public nn::FamilyOf<Family> {
 public:
  Traits traits() const override { return {.name = "quartznet", .title = "QuartzNet"}; }
  void declare_architecture(Schema& schema) override { config.declare(schema); }
  void validate(const nn::ModelConfig& /*model*/) const override { config.validate(); }
  void canonicalize() override { config = config.without_copies(); }
  Subsampling subsampling() const override { return {2}; }
  BatchStatistics batch_statistics() const override { return BatchStatistics::kUnlessFrozen; }
  std::unique_ptr<nn::Model> build(const nn::ModelSpec& spec) const override;

  Config config;
};

families::Entry entry();

}  // namespace headroom::quartznet
