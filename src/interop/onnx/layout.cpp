#include "interop/onnx/layout.h"

#include <bit>

#include "base/log.h"
#include "base/text.h"

namespace headroom::interop::onnx {
namespace {

using data::FrontEndConfig;
using Kind = FrontEndConfig::Kind;

constexpr int kUsualRate = 16000;

// The graph normalises the features itself, so that is no difference.
FrontEndConfig served_features(const FrontEndConfig& own, Layout layout, bool streams) {
  FrontEndConfig served = own;
  if (layout == Layout::kOmnilingual || (layout == Layout::kNemo && streams))
    served.sample_rate = kUsualRate;
  if (layout == Layout::kOmnilingual) {
    if (own.normalize == FrontEndConfig::Normalization::kNone)
      served.normalize = FrontEndConfig::Normalization::kAllFeatures;
    return served;
  }
  served.kind = layout == Layout::kNemo ? Kind::kLogMel : Kind::kFbank;
  if (own.kind != served.kind) return served;
  served.window = own.sample_rate / 40;
  served.hop = own.sample_rate / 100;
  served.fft_size = static_cast<int>(std::bit_ceil<unsigned>(served.window));
  served.preemphasis = FrontEndConfig{}.preemphasis;
  if (layout == Layout::kIcefall) served.fbank = {};
  return served;
}

}  // namespace

std::string why_unserved(const SavedModel& model, Layout layout, const StreamStates* states) {
  const nn::ModelConfig& config = model.config;
  if (states != nullptr && states->layout != layout) {
    return fmt::format("it streams a {} only with {}", config.family().traits().title,
                       states->layout == Layout::kNemo
                           ? "features.kind=log_mel, and CTC or the LSTM predictor"
                           : "features.kind=fbank, and CTC or the stateless predictor");
  }
  if (config.has_durations()) {
    if (states != nullptr) return "it cannot stream TDT";
    if (config.transducer.durations.back() + 1 != std::ssize(config.transducer.durations))
      return "it takes TDT's durations to be 0, 1, 2 and so on, and model.transducer.durations has "
             "a gap";
  }
  return other_features(model.front_end,
                        served_features(model.front_end, layout, states != nullptr));
}

std::string other_features(const FrontEndConfig& own, const FrontEndConfig& served) {
  const std::vector<std::string> changes = differences(settings_of(own), settings_of(served));
  return changes.empty() ? ""
                         : fmt::format("it would compute other features ({})", join(changes, "; "));
}

void announce(const SavedModel& model, const std::string& unserved, std::string_view options,
              bool streams) {
  if (!unserved.empty()) {
    log::warn(
        "this is plain ONNX, without sherpa-onnx's metadata. sherpa-onnx cannot serve the model as "
        "it was trained: {}",
        unserved);
    return;
  }
  const FrontEndConfig& features = model.front_end;
  const bool is_told = features.kind == Kind::kFbank || features.kind == Kind::kLogMel;
  log::info("give {} these options, in that folder: {} --tokens=tokens.txt{}",
            streams ? "sherpa-onnx" : "sherpa-onnx-offline", options,
            is_told ? fmt::format(" --sample-rate={} --feat-dim={}", features.sample_rate,
                                  features.mel_bins)
                    : "");
}

Metadata front_end_metadata(const FrontEndConfig& front_end) {
  FrontEndConfig outside = front_end;
  outside.normalize = FrontEndConfig::Normalization::kNone;
  outside.dither = 0;
  return {{"front_end", to_yaml(settings_of(outside))}};
}

}  // namespace headroom::interop::onnx
