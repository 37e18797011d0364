#include "interop/comparison.h"

#include "base/text.h"
#include "checkpoint/tensor_match.h"
#include "nn/model.h"

namespace headroom::interop {
namespace {

data::FrontEndConfig in_effect(data::FrontEndConfig config) {
  using Config = data::FrontEndConfig;
  if (config.kind == Config::Kind::kWaveform) {
    Config plain{
        .kind = config.kind, .sample_rate = config.sample_rate, .normalize = config.normalize};
    if (config.normalize == Config::Normalization::kNone) return plain;
    plain.normalize = Config::Normalization::kAllFeatures;
    plain.waveform_epsilon = config.waveform_epsilon;
    return plain;
  }
  config.dither = 0;
  config.waveform_epsilon = 0;
  if (config.kind != Config::Kind::kFbank) config.fbank = {};
  if (config.kind != Config::Kind::kPadded) config.padded_frames = 0;
  return config;
}

// The settings that affect what the model computes, without those that only training uses and those
// of parts that it lacks.
Settings architecture_of(const SavedModel& saved) {
  Settings settings = saved.config.canonical_architecture();
  for (Setting& setting : settings_of(in_effect(saved.front_end)))
    settings.push_back(std::move(setting));
  return settings;
}

}  // namespace

std::vector<std::string> architecture_differences(const SavedModel& one, const SavedModel& other) {
  return differences(architecture_of(one), architecture_of(other));
}

void require_kept(const SavedModel& model, const SavedModel& reread, std::string_view toolkit) {
  const std::vector<std::string> lost = architecture_differences(model, reread);
  if (lost.empty()) return;
  refuse(
      "{}: {} has no such model, and would read it as another. Try another --format, such as "
      "onnx.\n  {}",
      model.weights->origin(), toolkit, join(lost, "\n  "));
}

void require_matching_tensors(const SavedModel& model) {
  const auto built = nn::build_model(model.config, model.front_end.mel_bins);
  checkpoint::require_same_tensors(*model.weights, built->parameters);
}

}  // namespace headroom::interop
