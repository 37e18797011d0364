#include "train/setup/fine_tuning.h"

#include "base/units.h"
#include "nn/model.h"

namespace headroom::train {
namespace {

using ScheduleKind = optim::Schedule::Kind;
using OptimizerKind = optim::OptimizerConfig::Kind;

// Whether a rule below, or one of the family's, may set this key.
bool may_be_chosen(const Config& config, std::string_view key) {
  constexpr std::array<std::string_view, 12> kKeys = {"batch.seconds",
                                                      "train.steps",
                                                      "train.epochs",
                                                      "schedule.learning_rate",
                                                      "schedule.min_learning_rate",
                                                      "schedule.warmup_steps",
                                                      "validation.every_steps",
                                                      "optimizer.kind",
                                                      "optimizer.clip_norm",
                                                      "augment.frequency_width",
                                                      "loss.pruning.range",
                                                      "loss.pruning.warmup_steps"};
  return std::ranges::count(kKeys, key) > 0 ||
         std::ranges::count(config.model.family().fine_tuning_keys(), key) > 0;
}

// Rounds to two significant digits. This also makes `plan`, which uses the manifests' stated
// durations, choose the same values as `train`.
double two_digits(double value) { return parse_number(fmt::format("{:.1e}", value)).value_or(0); }

double millions_of_parameters(const Config& config) {
  nn::ModelConfig model = config.model;
  model.vocabulary = config.assumed_vocabulary();
  model.lora = {};
  return static_cast<double>(nn::build_model(model, config.features.mel_bins)->parameters.count()) /
         1e6;
}

class Chooser {
 public:
  explicit Chooser(Config& config) : config_(config), millions_(millions_of_parameters(config)) {}

  const std::vector<Choice>& choices() const { return choices_; }

  void choose_for_model() {
    const nn::ModelConfig& model = config_.model;
    const auto given_rate = is_given("schedule.learning_rate")
                                ? std::optional(config_.schedule.learning_rate)
                                : std::nullopt;
    for (const auto& [key, value, reason] : model.family().fine_tuning_defaults(model, given_rate))
      choose(key, value, reason);
    if (!model.family().traits().takes_waveforms && config_.features.mel_bins < kUsualMelBins) {
      choose("augment.frequency_width", config_.features.mel_bins / 3,
             fmt::format("a third of the {} mel bins", config_.features.mel_bins));
    }
    if (model.is_stateless()) {
      choose("loss.pruning.range", 5, "icefall's pruned loss");
      if (!config_.learns_output_layer())
        choose("loss.pruning.warmup_steps", 0, "the model is past that loss's warm-up");
    }
    if (config_.optimizer.kind != OptimizerKind::kScaledAdam)
      choose("optimizer.clip_norm", 1, "new data gives large gradients at first");
  }

  void choose_rate() {
    // With the Noam schedule, schedule.learning_rate is a scale factor and not a rate.
    if (config_.schedule.kind == ScheduleKind::kNoam) return;
    constexpr std::string_view kKey = "schedule.learning_rate";
    if (config_.optimizer.kind == OptimizerKind::kScaledAdam) {
      choose(kKey, 4.5e-3, "a tenth of the rate at which ScaledAdam trains from scratch");
    } else if (config_.optimizer.kind == OptimizerKind::kNovoGrad) {
      choose(kKey, 1e-3, "a tenth of the rate at which NovoGrad trains from scratch");
    } else if (config_.model.lora) {
      choose(kKey, two_digits(std::min(kAdapterFactor * full_rate(), kHighestAdapterRate)),
             fmt::format("adapters take {} times the rate of the whole model, up to {}",
                         kAdapterFactor, kHighestAdapterRate));
    } else {
      choose(kKey, two_digits(full_rate()),
             fmt::format(
                 "larger models take smaller steps, and this one has {:.3g} million parameters",
                 millions_));
    }
    if (has_own_shape()) return;
    choose("schedule.min_learning_rate", two_digits(config_.schedule.learning_rate / 20),
           "a twentieth of the peak");
  }

  void choose_for_corpus(const Listing& training, const Listing* validation) {
    // In a mix, the first corpus is the one to be learned, and the others prevent forgetting.
    const double seconds = training.seconds_to_pass_first();
    choose_batch(seconds, training.total_seconds() / static_cast<double>(training.size()));
    if (!is_given("train.epochs")) choose_length(seconds);
    const double steps =
        config_.steps > 0
            ? static_cast<double>(config_.steps)
            : std::ceil(config_.epochs * training.total_seconds() / config_.batch_seconds);
    const double warmup = std::min(std::floor(steps / 10), kLongestWarmUp);
    const std::string why = fmt::format("a tenth of the run, up to {}", kLongestWarmUp);
    if (config_.schedule.kind != ScheduleKind::kTriStage)
      choose("schedule.warmup_steps", warmup, why);
    if (config_.model.is_stateless() && config_.learns_output_layer())
      choose("loss.pruning.warmup_steps", warmup, why);
    if (validation == nullptr) return;
    const double usual = std::min(std::ceil(steps / 10), kLongestValidationInterval);
    const double affordable = std::ceil(validation->total_seconds() / config_.batch_seconds);
    choose("validation.every_steps", std::max(usual, affordable),
           usual >= affordable
               ? fmt::format("a tenth of the run, up to {}", kLongestValidationInterval)
               : "so that no more audio is validated than trained on");
  }

 private:
  static constexpr int kUsualMelBins = 80;
  static constexpr double kRateForMillion = 1.5e-3;
  static constexpr double kLongestWarmUp = 2000, kLongestValidationInterval = 1000;

  static constexpr double kAdapterFactor = 10, kHighestAdapterRate = 2e-3;

  nn::Family::FineTuningPace pace() const { return config_.model.family().fine_tuning_pace(); }
  double full_rate() const {
    return pace().learning_rate * kRateForMillion / std::sqrt(std::max(millions_, 1.0));
  }

  void choose_batch(double corpus_seconds, double mean_seconds) {
    // The noise of a gradient falls with the root of its batch, so more audio is shared equally
    // between larger batches and more steps. The factor gives 8 s for 3 minutes, and 360 s for 100
    // hours.
    constexpr double kFactor = 0.6, kFewestUtterances = 16, kFewestStepsInPass = 4,
                     kLargestBatch = 3600;
    const double wanted =
        std::max(kFactor * std::sqrt(corpus_seconds), kFewestUtterances * mean_seconds);
    const double batch = std::ceil(
        two_digits(std::min({wanted, corpus_seconds / kFewestStepsInPass, kLargestBatch})));
    choose("batch.seconds", batch,
           fmt::format("it grows with {}, {}, and with the utterances' length, {:.2g} s",
                       config_.weights.empty() ? "the corpus"
                                               : "the audio drawn in a pass over the first corpus",
                       format_duration(corpus_seconds), mean_seconds));
  }

  void choose_length(double corpus_seconds) {
    // 40 passes for three minutes of audio and a million parameters, and fewer for more of either.
    double passes = std::clamp(
        40 * pace().passes * std::pow(corpus_seconds / 180, -0.15) * std::pow(millions_, -0.18),
        5.0, 50.0);
    std::string why = "more audio and larger models need fewer";
    if (config_.learns_output_layer()) {
      passes *= 4;
      why = "four times the usual, since the output layer is new";
    }
    const double steps = std::ceil(two_digits(passes * corpus_seconds / config_.batch_seconds));
    choose("train.steps", steps,
           fmt::format("{:.0f} passes over the {}corpus; {}", passes,
                       config_.weights.empty() ? "" : "first ", why));
  }

  // These schedules define their own final rate.
  bool has_own_shape() const {
    return config_.schedule.kind == ScheduleKind::kTriStage ||
           config_.schedule.kind == ScheduleKind::kEden;
  }

  bool is_given(std::string_view key) const { return config_.given.contains(std::string(key)); }

  template <class Value>
  void choose(std::string_view key, const Value& value, std::string_view reason) {
    if (!may_be_chosen(config_, key))
      throw std::logic_error(fmt::format("{} would not be kept on resuming", key));
    if (is_given(key)) return;
    const std::string text = fmt::format("{}", value);
    config_ = configured({{std::string(key), {text}}}, config_);
    choices_.push_back({std::string(key), text, std::string(reason)});
  }

  Config& config_;
  double millions_;
  std::vector<Choice> choices_;
};

}  // namespace

std::vector<Choice> choose_fine_tuning(Config& config, const Listing* training,
                                       const Listing* validation) {
  if (config.init.empty()) return {};
  Chooser chooser(config);
  chooser.choose_for_model();
  chooser.choose_rate();
  if (training != nullptr) chooser.choose_for_corpus(*training, validation);
  return chooser.choices();
}

std::string describe(const std::vector<Choice>& choices) {
  std::string table = "Chosen for fine-tuning; give a key to overrule it:";
  for (const auto& [key, value, reason] : choices)
    table += fmt::format("\n  {:<38}{}", fmt::format("{}={}", key, value), reason);
  return table;
}

void keep_fine_tuning(Config& config, const Config& before) {
  if (before.init.empty()) return;
  // Either key gives the run's length.
  if (config.given.contains("train.steps") || config.given.contains("train.epochs"))
    config.given.insert({"train.steps", "train.epochs"});
  Config earlier = before;
  // If the peak rate has changed, the final rate is scaled with it. Otherwise a lowered peak could
  // lie below the final rate, and the decay would rise.
  const double peak = before.schedule.learning_rate;
  if (config.given.contains("schedule.learning_rate") && config.schedule.learning_rate != peak &&
      peak > 0)
    earlier.schedule.min_learning_rate *= config.schedule.learning_rate / peak;
  Settings kept = settings_of(earlier);
  std::erase_if(kept, [&](const Setting& setting) {
    return !may_be_chosen(before, setting.key) || !config.given.insert(setting.key).second;
  });
  config = configured(kept, config);
}

}  // namespace headroom::train
