#include "interop/comparison.h"

#include "base/text.h"
#include "checkpoint/tensor_match.h"
#include "nn/recognizer.h"

namespace headroom::interop {
namespace {

// Each residual block as a kind of its own, since several configs can give the same blocks.
nn::QuartzNetConfig without_copies(const nn::QuartzNetConfig& config) {
  nn::QuartzNetConfig plain{{}, {}, 1, config.channels.size() > 3 ? config.units : 1};
  for (size_t kind = 0; kind < config.channels.size(); ++kind) {
    const int copies = kind > 0 && kind + 2 < config.channels.size() ? config.copies : 1;
    plain.channels.insert(plain.channels.end(), copies, config.channels[kind]);
    plain.taps.insert(plain.taps.end(), copies, config.taps[kind]);
  }
  return plain;
}

// With an entry for each stack in every list.
nn::ZipformerConfig in_full(nn::ZipformerConfig config) {
  for (std::vector<int>* list : {&config.layers, &config.widths, &config.unmasked_widths,
                                 &config.feed_forward, &config.heads, &config.taps})
    list->resize(config.stacks(), list->front());
  return config;
}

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
  return config;
}

// Without what only training uses, and the parts that this model lacks.
Settings architecture_of(const SavedModel& saved) {
  const nn::ModelConfig blank;
  nn::ModelConfig model = saved.config;
  model.dropout = blank.dropout;
  model.masking = blank.masking;
  const bool quartznet = model.family == nn::ModelConfig::Family::kQuartzNet;
  model.quartznet = quartznet ? without_copies(model.quartznet) : blank.quartznet;
  if (model.family != nn::ModelConfig::Family::kConformer) model.encoder = blank.encoder;
  if (model.family == nn::ModelConfig::Family::kWav2Vec2) {
    const nn::EncoderConfig& own = saved.config.encoder;
    model.encoder = {own.width, own.blocks, own.heads, own.feed_forward};
  } else {
    model.wav2vec2 = blank.wav2vec2;
  }
  if (model.family != nn::ModelConfig::Family::kZipformer) model.zipformer = blank.zipformer;
  model.zipformer = in_full(model.zipformer);
  nn::AttentionConfig& attention = model.encoder.attention;
  attention.context = {attention.left(), attention.right()};
  if (!model.has_transducer()) model.transducer = blank.transducer;
  if (model.is_stateless()) model.transducer.predictor_layers = blank.transducer.predictor_layers;
  if (!model.is_stateless()) model.transducer.context = blank.transducer.context;
  if (!model.has_durations()) model.transducer.durations = blank.transducer.durations;

  Settings settings = settings_of(model);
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
  refuse("{}: {} has no such model, and would read it as another. Try the other --format.\n  {}",
         model.weights->origin(), toolkit, join(lost, "\n  "));
}

int64_t require_matching_tensors(const SavedModel& model) {
  const nn::Recognizer network(model.config, model.front_end.mel_bins);
  checkpoint::require_same_tensors(*model.weights, network.parameters);
  return network.parameters.count();
}

}  // namespace headroom::interop
