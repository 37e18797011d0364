#pragma once

#include "families/entry.h"
#include "families/whisper/config.h"

namespace headroom::whisper {

class Family final : public nn::FamilyOf<Family> {
 public:
  Traits traits() const override {
    return {.name = "whisper",
            .title = "Whisper",
            .uses_encoder_sizes = true,
            .has_decoder = true,
            .pads_audio = true,
            .fine_tunes_with_dropout = false};
  }

  void declare_architecture(Schema& schema) override { config.declare(schema); }
  void declare_training(Schema& schema) override { usage.declare(schema); }
  void validate(const nn::ModelConfig& model) const override;
  void validate_for_training(const nn::ModelConfig& model,
                             const data::FrontEndConfig& features) const override;

  Subsampling subsampling() const override { return {Config::kStride}; }
  Limits limits() const override;
  bool freezes(const std::string& tensor) const override;

  std::vector<data::ControlToken> control_tokens() const override;
  bool needs_language() const override { return config.multilingual && usage.language.empty(); }
  bool takes_language(std::string_view language) const override;
  bool learns_times() const override { return usage.timestamps > 0; }

  std::string fault_in(std::string_view transcript) const override;
  std::vector<nn::Choice> choices_for(const TrainingText& text) const override;

  std::unique_ptr<nn::Model> build(const nn::ModelSpec& spec) const override;
  std::vector<nn::Choice> fine_tuning_defaults(const nn::ModelConfig& model,
                                               std::optional<double> learning_rate) const override;
  FineTuningPace fine_tuning_pace() const override;
  std::vector<std::string> fine_tuning_keys() const override;
  std::vector<ops::OpCase> op_cases() const override;

  Config config;
  Usage usage;
};

families::Entry entry();

}  // namespace headroom::whisper
