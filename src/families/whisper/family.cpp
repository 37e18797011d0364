#include "families/whisper/family.h"

#include "base/error.h"
#include "families/whisper/labels.h"
#include "families/whisper/model.h"
#include "families/whisper/op_cases.h"
#include "families/whisper/transformers_export.h"
#include "families/whisper/transformers_import.h"

namespace headroom::whisper {
namespace {

constexpr const char* kReductionKey = "loss.reduction";
constexpr const char* kMasksKey = "augment.mask_prob";

}  // namespace

void Family::validate(const nn::ModelConfig& model) const {
  config.validate(model.encoder.width);
  usage.validate(config, model.vocabulary);
}

void Family::validate_for_training(const nn::ModelConfig& /*model*/,
                                   const data::FrontEndConfig& features) const {
  if (learns_times() &&
      Config::kStride * features.hop * kTimestampsInSecond != features.sample_rate)
    refuse("Whisper's timestamps need a frame of features every 10 ms. Change features.hop.");
  if (features.padded_frames == config.padded_frames()) return;
  refuse("features.padded_frames is {}. Make it twice model.whisper.encoder_positions ({}).",
         features.padded_frames, config.encoder_positions);
}

Family::Limits Family::limits() const {
  return {config.padded_frames() + data::FrontEndConfig::kTailFrames,
          config.decoder_positions - Labels(config, usage, 0).most_added()};
}

// The encoder's positions are sinusoids, which were never learned.
bool Family::freezes(const std::string& tensor) const { return tensor == kEncoderPositions; }

std::vector<data::ControlToken> Family::control_tokens() const {
  return whisper::control_tokens(config);
}

bool Family::takes_language(std::string_view language) const {
  return !config.multilingual || Tokens(config, 0).of_language(language).has_value();
}

std::unique_ptr<nn::Model> Family::build(const nn::ModelSpec& spec) const {
  return std::make_unique<Model>(spec, config, usage);
}

std::vector<nn::Choice> Family::fine_tuning_defaults(
    const nn::ModelConfig& /*model*/, std::optional<double> /*learning_rate*/) const {
  return {{kReductionKey, "mean_volume", "the loss is for a token, as in Transformers"},
          {kMasksKey, "0", "Whisper is usually fine-tuned without SpecAugment"}};
}

// This gives the rates that are usual for Whisper: from 3.7e-5 for tiny to 5.7e-6 for large.
Family::FineTuningPace Family::fine_tuning_pace() const {
  return {.learning_rate = 0.15, .passes = 0.25};
}

std::vector<std::string> Family::fine_tuning_keys() const { return {kReductionKey, kMasksKey}; }

std::vector<ops::OpCase> Family::op_cases() const { return whisper::op_cases(); }

families::Entry entry() {
  return {std::make_unique<Family>(),
          {.transformers_types = {"whisper"},
           .open_transformers = open_transformers,
           .write_transformers = write_transformers,
           .transformers_prefix = kTransformersPrefix}};
}

}  // namespace headroom::whisper
