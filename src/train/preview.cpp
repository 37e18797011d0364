#include "train/preview.h"

#include <cmath>
#include <set>

#include "base/log.h"
#include "data/entry_reader.h"
#include "data/unicode.h"
#include "train/training_data.h"

namespace headroom::train {
namespace {

// On the safe side for a thousand pieces of English.
constexpr int kCharactersPerPiece = 3;
constexpr int64_t kTextsForAlphabet = 100'000;
// Likewise for recordings that have not been opened.
constexpr int kAssumedSampleRate = 48'000;

double seconds_of(const data::Content& content, const data::FrontEndConfig& front_end) {
  if (const auto* audio = std::get_if<data::Audio>(&content))
    return static_cast<double>(audio->samples.size()) / audio->sample_rate;
  const auto& features = std::get<data::StoredFeatures>(content);
  return static_cast<double>(features.values.size()) / features.width * front_end.hop /
         front_end.sample_rate;
}

void crop(plan::Workload& workload, double seconds) {
  const int most = static_cast<int>(std::min(std::ceil(seconds * workload.frames_per_second), 1e9));
  workload.scan = [whole = std::move(workload.scan), most](const plan::Workload::Visit& visit) {
    whole([&](int64_t index, int frames, std::string_view text) {
      visit(index, std::min(frames, most), text);
    });
  };
  workload.waveform_samples =
      std::min<int64_t>(workload.waveform_samples, std::llround(seconds * kAssumedSampleRate));
}

}  // namespace

Preview::Preview(const Config& config)
    : vocabulary_(config.assumed_vocabulary()),
      workload_(plan::assumed_workload(config.features, config.memory.assumed_seconds)) {
  const bool inherits = !config.init.empty() && config.model.vocabulary > 0 &&
                        config.tokenizer.change != data::TokenizerConfig::Change::kReplace;
  const fs::path& saved = inherits ? config.init : config.tokenizer.path;
  if (!saved.empty()) {
    tokenizer_ = inherits ? interop::open_model(saved).tokenizer : data::load_tokenizer(saved);
    vocabulary_ = tokenizer_->size();
  }
  if (!config.train_data.empty()) {
    listing_ = std::make_unique<Listing>(config, "data.train", config.train_data, config.weights);
    describe(*listing_, config);
  } else if (config.augmentation.enabled()) {
    workload_.waveform_samples = std::llround(config.memory.assumed_seconds * kAssumedSampleRate);
    workload_.is_waveforms = true;
  }
  if (config.crop_seconds > 0) crop(workload_, config.crop_seconds);
  const data::AugmentationConfig& augmentation = config.augmentation;
  const int64_t noise_samples =
      augmentation.noise.prob > 0
          ? Listing(config, "augment.noise.manifest_path", augmentation.noise_data, {})
                .longest_waveform()
          : 0;
  workload_.augment(augmentation, config.features, noise_samples);
}

void Preview::describe(const Listing& listing, const Config& config) {
  workload_.mix = listing.mix();
  workload_.is_waveforms = listing.is_waveforms(config);
  workload_.waveform_samples = listing.longest_waveform();
  const bool by_character = config.tokenizer.kind == data::TokenizerConfig::Kind::kCharacter;
  workload_.scan = [&listing](const plan::Workload::Visit& visit) { listing.scan(visit); };
  workload_.id = [&listing](int64_t index) { return listing.id(index); };
  workload_.count_tokens = [this, by_character](std::string_view text) {
    if (tokenizer_) return static_cast<int>(tokenizer_->encode(text).size());
    return ceil_div(static_cast<int>(data::code_points(text).size()),
                    by_character ? 1 : kCharactersPerPiece);
  };
  if (tokenizer_ || !by_character) return;
  std::set<char32_t> alphabet;
  listing.scan([&](int64_t index, int /*frames*/, std::string_view text) {
    if (index >= kTextsForAlphabet) return;
    for (const char32_t character : data::code_points(text)) alphabet.insert(character);
  });
  vocabulary_ = static_cast<int>(alphabet.size()) + 1;
}

Preview::Listing::Listing(const Config& config, std::string_view key,
                          const std::vector<fs::path>& paths, const std::vector<double>& weights) {
  std::vector<fs::path> stores;
  std::vector<int64_t> sizes;
  std::vector<double> store_weights, source_weights;
  for (size_t i = 0; i < paths.size(); ++i) {
    const bool is_store = data::is_store(paths[i]);
    if (!weights.empty()) (is_store ? store_weights : source_weights).push_back(weights[i]);
    if (is_store) {
      stores.push_back(paths[i]);
      continue;
    }
    const int64_t before = std::ssize(listed_);
    for (const auto& source : data::open_sources({paths[i]}, config.reading))
      read_manifest(*source, config);
    sizes.push_back(std::ssize(listed_) - before);
  }
  if (!stores.empty()) {
    stores_ = std::make_unique<data::Corpus>(stores, config.features);
    require_waveforms_to_augment(config, *stores_);
    sizes.insert(sizes.begin(), stores_->store_sizes().begin(), stores_->store_sizes().end());
    longest_waveform_ = std::max(longest_waveform_, stores_->longest_waveform());
  } else if (listed_.empty()) {
    refuse("{} has no usable entry. `headroom prepare` says why.", key);
  }
  store_weights.insert(store_weights.end(), source_weights.begin(), source_weights.end());
  mix_ = data::mix_of(sizes, store_weights);
}

bool Preview::Listing::is_waveforms(const Config& config) const {
  return (!stores_ || stores_->store_of_features().empty()) &&
         (listed_.empty() || !config.stored_front_end());
}

std::string Preview::Listing::id(int64_t index) const {
  const int64_t stored = stores_ ? stores_->size() : 0;
  return index < stored ? stores_->id(index) : listed_[index - stored].id;
}

void Preview::Listing::read_manifest(const data::Source& source, const Config& config) {
  const data::FrontEndConfig& front_end = config.features;
  data::EntryReader reader;
  int64_t unusable = 0;
  source.for_each([&](data::Entry entry) {
    try {
      if (entry.problem) throw *entry.problem;
      double seconds = entry.audio.duration;
      if (seconds == 0) seconds = seconds_of(reader.read(entry), front_end);
      seconds = std::min<double>(seconds, data::kMaxAudioSeconds);
      if (config.augmentation.enabled()) {
        longest_waveform_ =
            std::max<int64_t>(longest_waveform_, std::llround(seconds * kAssumedSampleRate));
      }
      const int64_t frames = front_end.frames(std::llround(seconds * front_end.sample_rate));
      listed_.push_back(
          {std::move(entry.id), std::move(entry.text), std::max(1, static_cast<int>(frames))});
    } catch (const data::BadInput& error) {
      if (unusable++ == 0) log::warn("{}:{}: {}", entry.file, entry.line, error.what());
    }
  });
  if (unusable > 0)
    log::warn("{}: the plan leaves out {} bad entries", source.path().string(), unusable);
}

void Preview::Listing::scan(const plan::Workload::Visit& visit) const {
  int64_t next = 0;
  if (stores_) {
    stores_->for_each_text(
        [&](int64_t index, std::string_view text) { visit(next++, stores_->frames(index), text); });
  }
  for (const Listed& entry : listed_) visit(next++, entry.frames, entry.text);
}

}  // namespace headroom::train
