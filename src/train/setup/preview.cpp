#include "train/setup/preview.h"

#include <cmath>
#include <set>

#include "base/unicode.h"
#include "families/open_model.h"
#include "train/setup/training_data.h"

namespace headroom::train {
namespace {

// A conservative estimate for an English vocabulary of a thousand pieces.
constexpr int kCharactersPerPiece = 3;
constexpr int64_t kTextsForAlphabet = 100'000;

double assumed_seconds(const Config& config) {
  const double whole = config.memory.assumed_seconds;
  return config.crop_seconds > 0 ? std::min(whole, config.crop_seconds) : whole;
}

}  // namespace

Preview::Preview(const Config& config)
    : vocabulary_(config.assumed_vocabulary()),
      workload_(plan::assumed_workload(config.features, assumed_seconds(config))) {
  const bool inherits = !config.init.empty() && config.model.vocabulary > 0 &&
                        config.tokenizer.change != data::TokenizerConfig::Change::kReplace;
  const fs::path& saved = inherits ? config.init : config.tokenizer.path;
  if (!saved.empty()) {
    tokenizer_ = inherits ? families::open_model(saved).tokenizer : data::load_tokenizer(saved);
    vocabulary_ = tokenizer_->size();
  }
  if (!config.train_data.empty()) {
    training_ = std::make_unique<Listing>(config, config.speech_source_options(), "data.train",
                                          config.train_data, config.weights);
    describe(*training_, config);
  } else if (config.augmentation.enabled()) {
    workload_.waveform_samples =
        std::llround(assumed_seconds(config) * Listing::kAssumedSampleRate);
    workload_.is_waveforms = true;
  }
  if (!config.valid_data.empty())
    validation_ = std::make_unique<Listing>(config, config.speech_source_options(), "data.valid",
                                            config.valid_data);
  const data::AugmentationConfig& augmentation = config.augmentation;
  int64_t noise_samples = 0;
  if (augmentation.noise.prob > 0) {
    Config uncropped = config;
    uncropped.crop_seconds = 0;
    const Listing noise(uncropped, config.noise_source_options(), "augment.noise.manifest_path",
                        augmentation.noise_data);
    if (noise.stores() != nullptr) require_waveforms_to_augment(config, *noise.stores());
    noise_samples = noise.longest_waveform();
  }
  workload_.augment(augmentation, config.features, noise_samples);
}

void Preview::describe(const Listing& listing, const Config& config) {
  if (listing.stores() != nullptr) require_waveforms_to_augment(config, *listing.stores());
  workload_.mix = listing.mix();
  workload_.is_waveforms = listing.is_waveforms(config);
  workload_.waveform_samples = listing.longest_waveform();
  const bool by_character = config.tokenizer.kind == data::TokenizerConfig::Kind::kCharacter;
  const bool in_bytes = !config.model.family().control_tokens().empty();
  workload_.scan = [&listing](const plan::Workload::Visit& visit) { listing.scan(visit); };
  workload_.id = [&listing](int64_t index) { return listing.id(index); };
  workload_.count_tokens = [this, by_character, in_bytes](std::string_view text) {
    if (tokenizer_) return static_cast<int>(tokenizer_->encode(text).size());
    return ceil_div(static_cast<int>(in_bytes ? text.size() : code_points(text).size()),
                    by_character ? 1 : kCharactersPerPiece);
  };
  if (tokenizer_ || !by_character || in_bytes) return;
  std::set<char32_t> alphabet;
  listing.scan([&](int64_t index, int /*frames*/, std::string_view text) {
    if (index >= kTextsForAlphabet) return;
    for (const char32_t character : code_points(text)) alphabet.insert(character);
  });
  vocabulary_ = static_cast<int>(alphabet.size()) + 1;
}

}  // namespace headroom::train
