#include "data/store/corpus.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"
#include "data/audio/audio.h"
#include "data/store/shard.h"
#include "data/store/store.h"

namespace headroom::data {
namespace {

constexpr size_t kMaxOpenShards = 256;

void require_same_front_end(const fs::path& store, const Catalog& catalog,
                            const FrontEndConfig& wanted) {
  const auto changes = differences(catalog.front_end, stored_settings(wanted));
  if (changes.empty()) return;
  refuse(
      "{}: this store's features do not suit the model (store -> model): {}. Prepare the data "
      "again with the model's config, or with none to store waveforms.",
      store.string(), join(changes, "; "));
}

}  // namespace

struct Corpus::State {
  struct Shard {
    ShardLayout layout;
    int64_t first;  // The index of its first utterance.
    bool has_features;
  };
  struct Place {
    std::shared_ptr<const ShardReader> reader;
    int64_t item;
    bool has_features;
  };
  struct OpenShard {
    const Shard* shard = nullptr;
    std::shared_ptr<const ShardReader> reader;
  };

  State(const FrontEndConfig& config, double crop) : front_end(config), crop_seconds(crop) {}

  void add_store(const fs::path& store, const Catalog& catalog) {
    std::optional<int> mel_bins;
    if (!catalog.front_end.empty()) mel_bins = front_end.config().mel_bins;
    if (mel_bins && store_of_features.empty()) store_of_features = store;
    store_sizes.push_back(0);
    for (const ShardRecord& record : catalog.shards) {
      auto [layout, index] = open_shard(store / record.file, mel_bins, record.checksum);
      shards.push_back({std::move(layout), std::ssize(lengths), mel_bins.has_value()});
      lengths.insert(lengths.end(), index.lengths.begin(), index.lengths.end());
      store_sizes.back() += std::ssize(index.lengths);
      for (const AudioLength recorded : index.lengths) {
        const AudioLength length = cropped(recorded);
        total_seconds += length.seconds();
        if (!mel_bins)
          longest_waveform = std::max<int64_t>({longest_waveform, length.samples, samples(length)});
      }
      for (const uint64_t sum : index.checksums) {
        fingerprint = checksum(&sum, sizeof sum, fingerprint);
      }
    }
  }

  AudioLength cropped(AudioLength length) const {
    if (crop_seconds > 0 && length.seconds() > crop_seconds)
      length.samples = std::max<uint32_t>(std::lround(crop_seconds * length.sample_rate), 1);
    return length;
  }
  bool is_cropped(int64_t index) const {
    return cropped(lengths[index]).samples < lengths[index].samples;
  }

  // Reads only the cropped part from the disk.
  void read_crop(const Place& place, AudioLength whole, std::optional<RandomKey> visit,
                 StoredUtterance& into) const {
    const auto rows_of = [&](AudioLength length) -> int64_t {
      return place.has_features ? front_end.config().frames(samples(length)) : length.samples;
    };
    into = {place.reader->id(place.item), place.reader->text(place.item), cropped(whole)};
    const int64_t rows = rows_of(into.length);
    const auto spare = static_cast<uint32_t>(rows_of(whole) - rows);
    const int64_t first = visit ? visit->derive(0).below(spare + 1, 0) : spare / 2;
    into.values = place.reader->rows(place.item, first, rows);
    into.values.resize(place.has_features ? rows * front_end.config().mel_bins : rows);
  }

  // The length at the front end's rate, and at least one frame. Waveforms were stored without
  // knowing this front end, so one may be shorter than its frame.
  int64_t samples(AudioLength length) const {
    const FrontEndConfig& config = front_end.config();
    return std::max(resampled_length(length.samples, length.sample_rate, config.sample_rate),
                    config.samples_for(1));
  }

  std::vector<float> resampled(std::vector<float> stored, AudioLength length, int64_t count) const {
    stored = resample(std::move(stored), length.sample_rate, front_end.config().sample_rate);
    stored.resize(count);
    return stored;
  }

  void scan(void (ShardReader::*for_each)(const ShardReader::Visit&) const, Portion portion,
            const std::function<void(int64_t, std::string_view)>& visit) const {
    const int64_t first = portion.first(std::ssize(lengths)),
                  end = portion.end(std::ssize(lengths));
    for (const Shard& shard : shards) {
      if (std::max(first, shard.first) >= std::min(end, shard.first + shard.layout.utterances))
        continue;
      int64_t index = shard.first;
      (ShardReader(shard.layout).*for_each)([&](std::string_view item) {
        if (index >= first && index < end) visit(index, item);
        ++index;
      });
    }
  }

  Place find(int64_t index) {
    const auto shard = std::prev(std::partition_point(
        shards.begin(), shards.end(), [&](const Shard& each) { return each.first <= index; }));
    const std::lock_guard lock(mutex);
    OpenShard& slot = open_shards[(shard - shards.begin()) % kMaxOpenShards];
    if (slot.shard != &*shard) slot = {&*shard, std::make_shared<ShardReader>(shard->layout)};
    return {slot.reader, index - shard->first, shard->has_features};
  }

  FrontEnd front_end;
  double crop_seconds;
  std::vector<Shard> shards;
  std::vector<AudioLength> lengths;
  std::vector<int64_t> store_sizes;
  fs::path store_of_features;
  int64_t longest_waveform = 0;
  double total_seconds = 0;
  uint64_t fingerprint = 0;

  std::mutex mutex;
  // A direct-mapped cache: a shard's number decides its slot.
  std::array<OpenShard, kMaxOpenShards> open_shards;
};

Corpus::Corpus(const std::vector<fs::path>& stores, const FrontEndConfig& front_end,
               double crop_seconds)
    : state_(std::make_unique<State>(front_end, crop_seconds)) {
  std::vector<Catalog> catalogs;
  int64_t utterances = 0;
  for (const fs::path& store : stores) {
    catalogs.push_back(read_catalog(store));
    require_same_front_end(store, catalogs.back(), front_end);
    utterances += std::clamp<int64_t>(catalogs.back().summary.utterances, 0, 1 << 28);
  }
  state_->lengths.reserve(utterances);
  for (size_t i = 0; i < stores.size(); ++i) state_->add_store(stores[i], catalogs[i]);
  if (size() == 0) refuse("the data holds no utterances. Give a manifest or a store.");
}

Corpus::Corpus(Corpus&&) noexcept = default;
Corpus::~Corpus() = default;

const FrontEndConfig& Corpus::front_end() const { return state_->front_end.config(); }
int64_t Corpus::size() const { return std::ssize(state_->lengths); }
double Corpus::seconds(int64_t index) const {
  return state_->cropped(state_->lengths[index]).seconds();
}
double Corpus::total_seconds() const { return state_->total_seconds; }
uint64_t Corpus::fingerprint() const { return state_->fingerprint; }
const std::vector<int64_t>& Corpus::store_sizes() const { return state_->store_sizes; }
fs::path Corpus::store_of_features() const { return state_->store_of_features; }
int64_t Corpus::longest_waveform() const { return state_->longest_waveform; }
int64_t Corpus::samples(int64_t index) const {
  return state_->samples(state_->cropped(state_->lengths[index]));
}

int Corpus::frames(int64_t index) const {
  return static_cast<int>(front_end().frames(samples(index)));
}

std::string Corpus::id(int64_t index) const {
  const State::Place place = state_->find(index);
  return place.reader->id(place.item);
}

void Corpus::expect(int64_t index) const {
  if (state_->is_cropped(index)) return;
  const State::Place place = state_->find(index);
  place.reader->expect(place.item);
}

std::string Corpus::text(int64_t index) const {
  const State::Place place = state_->find(index);
  return place.reader->text(place.item);
}

void Corpus::for_each_text(const std::function<void(int64_t, std::string_view)>& visit,
                           Portion portion) const {
  state_->scan(&ShardReader::for_each_text, portion, visit);
}

Languages Corpus::languages(Portion portion) const {
  Languages found;
  state_->scan(&ShardReader::for_each_language, portion,
               [&](int64_t index, std::string_view language) {
                 if (!found.contains(language)) found.emplace(language, index);
               });
  return found;
}

void Corpus::read(int64_t index, std::optional<RandomKey> visit, Utterance& into,
                  const Alteration& alter) const {
  const std::vector<float> waveform = read_stored(index, visit, into, alter);
  if (!waveform.empty()) state_->front_end.compute(waveform, visit, into.features);
}

void Corpus::read_samples(int64_t index, RandomKey visit, Utterance& into,
                          const Alteration& alter) const {
  into.samples = read_stored(index, visit, into, alter);
  // After trimming, the capacity may be far more than the memory plan allows for.
  into.samples.shrink_to_fit();
  into.dither = visit;
}

std::vector<float> Corpus::read_stored(int64_t index, std::optional<RandomKey> visit,
                                       Utterance& into, const Alteration& alter) const {
  const State::Place place = state_->find(index);
  StoredUtterance stored{.id = std::move(into.id), .text = std::move(into.text)};
  if (place.has_features) stored.values = std::move(into.features);
  if (state_->is_cropped(index)) {
    state_->read_crop(place, state_->lengths[index], visit, stored);
  } else {
    place.reader->read(place.item, stored);
  }
  into.id = std::move(stored.id);
  into.text = std::move(stored.text);
  into.language = std::move(stored.language);
  into.frames = frames(index);
  into.seconds = seconds(index);
  if (place.has_features) {
    into.features = std::move(stored.values);
    return {};
  }
  std::vector<float> waveform =
      state_->resampled(std::move(stored.values), stored.length, samples(index));
  if (alter) {
    alter(waveform);
    into.frames = static_cast<int>(front_end().frames(std::ssize(waveform)));
    into.seconds = static_cast<double>(waveform.size()) / front_end().sample_rate;
  }
  return waveform;
}

std::vector<float> Corpus::waveform(int64_t index) const {
  const State::Place place = state_->find(index);
  StoredUtterance stored;
  place.reader->read(place.item, stored);
  return state_->resampled(std::move(stored.values), stored.length, samples(index));
}

std::vector<float> Corpus::excerpt(int64_t index, int64_t first, int64_t count) const {
  const State::Place place = state_->find(index);
  const AudioLength length = state_->lengths[index];
  const int64_t rate = front_end().sample_rate;
  return state_->resampled(place.reader->rows(place.item, first * length.sample_rate / rate,
                                              ceil_div(count * length.sample_rate, rate)),
                           length, count);
}

}  // namespace headroom::data
