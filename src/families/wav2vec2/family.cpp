#include "families/wav2vec2/family.h"

#include "base/error.h"
#include "families/wav2vec2/fairseq_import.h"
#include "families/wav2vec2/op_cases.h"
#include "families/wav2vec2/pretraining.h"
#include "families/wav2vec2/transformers_export.h"
#include "families/wav2vec2/transformers_import.h"
#include "nn/recognizer.h"

namespace headroom::wav2vec2 {
namespace {

constexpr const char* kFreezeKey = "train.freeze_feature_extractor";
constexpr const char* kFewestMasksKey = "model.masking.time.minimum";

}  // namespace

void Family::declare_training(Schema& schema) {
  masking.declare(schema);
  contrastive.declare(schema);
  schema.add(kFreezeKey, freeze_feature_extractor,
             "Adds wav2vec 2.0's convolutions to train.freeze");
}

void Family::validate_for_training(const nn::ModelConfig& model,
                                   const data::FrontEndConfig& /*features*/) const {
  if (model.transcribes() || masking.time.probability > 0) return;
  refuse("pre-training learns from masked frames. Set model.masking.time.probability, as to 0.65.");
}

std::unique_ptr<nn::Model> Family::build(const nn::ModelSpec& spec) const {
  if (!spec.config.transcribes())
    return std::make_unique<Pretraining>(spec, config, masking, contrastive);
  const auto make_encoder = [&](const nn::Module& root) {
    return std::make_unique<Encoder>(root, spec.config.encoder, config, masking);
  };
  return std::make_unique<nn::Recognizer>(
      spec, make_encoder, nn::CtcHeadStyle{.name = "lm_head", .is_convolution = false});
}

std::vector<nn::Choice> Family::fine_tuning_defaults(
    const nn::ModelConfig& model, std::optional<double> /*learning_rate*/) const {
  if (!model.transcribes()) return {};
  std::vector<nn::Choice> choices = {
      {kFreezeKey, "true", "wav2vec 2.0 is fine-tuned without its convolutions"}};
  if (masking.time.probability > 0)
    choices.push_back({kFewestMasksKey, "0", "two masks would hide most of a short utterance"});
  return choices;
}

std::vector<std::string> Family::fine_tuning_keys() const { return {kFreezeKey, kFewestMasksKey}; }

std::vector<ops::OpCase> Family::op_cases() const { return wav2vec2::op_cases(); }

families::Entry entry() {
  return {std::make_unique<Family>(),
          {.transformers_types = {"wav2vec2"},
           .open_transformers = open_transformers,
           .write_transformers = write_transformers,
           .open_torch_file = open_fairseq}};
}

}  // namespace headroom::wav2vec2
