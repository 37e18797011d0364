#include "train/setup/listing.h"

#include "base/log.h"
#include "data/prepare/conversion.h"
#include "data/sources/entry_reader.h"
#include "data/store/store.h"

namespace headroom::train {
namespace {

double seconds_of(const data::Content& content, const data::FrontEndConfig& front_end) {
  if (const auto* audio = std::get_if<data::Audio>(&content))
    return static_cast<double>(audio->samples.size()) / audio->sample_rate;
  const auto& features = std::get<data::StoredFeatures>(content);
  return static_cast<double>(features.values.size()) / features.width * front_end.hop /
         front_end.sample_rate;
}

}  // namespace

Listing::Listing(const Config& config, const data::SourceOptions& source_options,
                 std::string_view key, const std::vector<fs::path>& paths,
                 const std::vector<double>& weights)
    : front_end_(config.features) {
  std::vector<fs::path> stores;
  std::vector<int64_t> sizes;
  std::vector<double> store_weights, source_weights;
  for (size_t i = 0; i < paths.size(); ++i) {
    const bool is_store = data::is_store(paths[i]);
    if (!weights.empty()) (is_store ? store_weights : source_weights).push_back(weights[i]);
    if (is_store) {
      if (source_options.transcripts == data::SourceOptions::Transcripts::kUsed)
        data::require_transcribed(paths[i]);
      stores.push_back(paths[i]);
      continue;
    }
    const int64_t before = std::ssize(listed_);
    for (auto& source : data::open_sources({paths[i]}, source_options))
      read_lines(*sources_.emplace_back(std::move(source)), config);
    sizes.push_back(std::ssize(listed_) - before);
  }
  if (!stores.empty()) {
    own_stores_ = std::make_unique<data::Corpus>(stores, config.features, config.crop_seconds);
    stores_ = own_stores_.get();
    sizes.insert(sizes.begin(), stores_->store_sizes().begin(), stores_->store_sizes().end());
    longest_waveform_ = std::max(longest_waveform_, stores_->longest_waveform());
  } else if (listed_.empty()) {
    refuse("{} has no usable entry. `headroom prepare` says why.", key);
  }
  if (!weights.empty() && (stores.empty() || stores.front() != paths.front()))
    first_in_mix_ = stores.size();
  store_weights.insert(store_weights.end(), source_weights.begin(), source_weights.end());
  mix_ = data::mix_of(sizes, store_weights);
}

Listing::Listing(const data::Corpus& corpus, const std::vector<double>& weights)
    : front_end_(corpus.front_end()),
      stores_(&corpus),
      mix_(data::mix_of(corpus.store_sizes(), weights)),
      longest_waveform_(corpus.longest_waveform()) {}

void Listing::read_lines(const data::Source& source, const Config& config) {
  data::EntryReader reader;
  int64_t unusable = 0;
  source.for_each([&](data::Entry entry) {
    const int64_t place = entries_++;
    try {
      if (entry.problem) throw *entry.problem;
      double seconds = entry.audio.duration;
      if (seconds == 0) seconds = seconds_of(reader.read(entry), front_end_);
      seconds = std::min<double>(seconds, data::kMaxAudioSeconds);
      if (config.crop_seconds > 0) seconds = std::min(seconds, config.crop_seconds);
      if (config.augmentation.enabled()) {
        longest_waveform_ =
            std::max<int64_t>(longest_waveform_, std::llround(seconds * kAssumedSampleRate));
      }
      const int64_t frames = front_end_.frames(std::llround(seconds * front_end_.sample_rate));
      listed_languages_.try_emplace(entry.language, std::ssize(listed_));
      listed_.push_back({std::move(entry.id),
                         std::move(entry.text),
                         {std::max(1, static_cast<int>(frames)), seconds},
                         place});
    } catch (const BadInput& error) {
      if (unusable++ == 0) log::warn("{}:{}: {}", entry.file, entry.line, error.what());
    }
  });
  if (unusable > 0)
    log::warn("{}: the plan leaves out {} bad entries", source.path().string(), unusable);
}

double Listing::total_seconds() const {
  double seconds = stores_ != nullptr ? stores_->total_seconds() : 0;
  for (const Listed& entry : listed_) seconds += entry.length.seconds;
  return seconds;
}

double Listing::seconds_to_pass_first() const {
  if (mix_.empty()) return total_seconds();
  int64_t start = 0;
  for (size_t i = 0; i < first_in_mix_; ++i) start += mix_[i].utterances;
  const auto& [utterances, share] = mix_[first_in_mix_];
  double seconds = 0;
  for (int64_t index = start; index < start + utterances; ++index) seconds += length(index).seconds;
  return seconds / share;
}

data::Sampler::Length Listing::length(int64_t index) const {
  if (index >= stored()) return listed_[index - stored()].length;
  return {stores_->frames(index), stores_->seconds(index)};
}

std::string Listing::id(int64_t index) const {
  return index < stored() ? stores_->id(index) : listed_[index - stored()].id;
}

void Listing::scan(const plan::Workload::Visit& visit, data::Portion portion) const {
  if (stores_ != nullptr) {
    stores_->for_each_text(
        [&](int64_t index, std::string_view text) { visit(index, stores_->frames(index), text); },
        portion);
  }
  for (int64_t i = portion.first(std::ssize(listed_)); i < portion.end(std::ssize(listed_)); ++i)
    visit(stored() + i, listed_[i].length.frames, listed_[i].text);
}

void Listing::read_features(std::span<const int64_t> indices, const FeaturesVisit& visit) const {
  auto wanted = indices.begin();
  for (data::Utterance utterance; wanted != indices.end() && *wanted < stored(); ++wanted) {
    stores_->read(*wanted, std::nullopt, utterance);
    visit(*wanted, utterance.features);
  }
  const data::Conversion convert(front_end_);
  data::EntryReader reader;
  int64_t place = 0;
  for (const auto& source : sources_) {
    if (wanted == indices.end()) return;
    source->for_each([&](data::Entry entry) {
      if (wanted == indices.end() || place++ != listed_[*wanted - stored()].entry) return;
      const int64_t index = *wanted++;
      data::ReadEntry read{.entry = std::move(entry)};
      try {
        convert(reader.read(read.entry), read);
      } catch (const BadInput&) {
        return;
      }
      visit(index, read.values);
    });
  }
}

data::Languages Listing::languages(data::Portion portion) const {
  data::Languages found = stores_ != nullptr ? stores_->languages(portion) : data::Languages();
  for (const auto& [language, index] : listed_languages_)
    found.try_emplace(language, stored() + index);
  return found;
}

bool Listing::is_waveforms(const Config& config) const {
  return (stores_ == nullptr || stores_->store_of_features().empty()) &&
         (listed_.empty() || !config.stored_front_end());
}

}  // namespace headroom::train
