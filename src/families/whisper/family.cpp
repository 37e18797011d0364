#include "families/whisper/family.h"

#include <fmt/ranges.h>
#include <cmath>
#include "base/error.h"
#include "base/units.h"
#include "families/whisper/labels.h"
#include "families/whisper/model.h"
#include "families/whisper/onnx_export.h"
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

std::string Family::fault_in(std::string_view transcript) const {
  for (size_t at = 0; (at = transcript.find("<|", at)) != std::string_view::npos;) {
    at += 2;
    const std::string_view inside = transcript.substr(at, transcript.find("|>", at) - at);
    const std::optional<double> seconds = parse_number(inside);
    if (!seconds) continue;
    const double step = std::round(*seconds * kTimestampsInSecond);
    if (step >= 0 && step < config.timestamp_tokens &&
        inside == fmt::format("{:.2f}", step / kTimestampsInSecond))
      continue;
    return fmt::format(
        "has the timestamp <|{:.20}|>, for which there is no token. Write times with two decimals, "
        "in steps of 0.02, up to {:.2f}.",
        inside, (config.timestamp_tokens - 1) / double{kTimestampsInSecond});
  }
  return "";
}

std::vector<nn::Choice> Family::choices_for(const TrainingText& text) const {
  std::vector<nn::Choice> choices;

  const Tokens tokens(config, static_cast<int>(text.has_token.size()));
  std::vector<int> suppressed = usage.suppressed;
  if (const size_t freed =
          std::erase_if(suppressed, [&](int id) { return text.has_token.at(id); })) {
    choices.push_back({"model.whisper.suppressed", fmt::format("[{}]", fmt::join(suppressed, ",")),
                       fmt::format("the transcripts use {} of the tokens that it had", freed)});
  }

  if (!config.multilingual) return choices;
  std::set<int> spoken;
  for (const std::string& language : text.languages) {
    // Those without a language need the model's own.
    if (language.empty()) return choices;
    if (const std::optional<int> id = tokens.of_language(language)) spoken.insert(*id);
  }
  const std::string own = spoken.size() == 1 ? tokens.language_of(*spoken.begin()) : "";
  if (tokens.of_language(own) != tokens.of_language(usage.language)) {
    choices.push_back(
        {"model.whisper.language", own,
         own.empty() ? "the data has several languages" : "all the data is in " + own});
  }
  return choices;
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
           .transformers_prefix = kTransformersPrefix,
           .write_onnx = write_onnx}};
}

}  // namespace headroom::whisper
