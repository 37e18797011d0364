#include "train/setup/training_data.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "io/reader.h"
#include "io/writer.h"
#include "run/datasets.h"

namespace headroom::train {
namespace {

using Measures = std::vector<data::Measure>;

// The utterances that a rank measures between exchanges of results. This keeps the buffer for the
// exchange small.
constexpr int64_t kUtterancesInRound = 1024;
constexpr double kSecondsBetweenReports = 10;

std::string_view bytes_of(const Measures& measures) {
  return {reinterpret_cast<const char*>(measures.data()), measures.size() * sizeof(data::Measure)};
}

uint64_t checksum_of(const Measures& measures, const data::Corpus& corpus) {
  return checksum(measures.data(), bytes_of(measures).size(), corpus.fingerprint());
}

// The file is the measures and then their checksum. One that is lost or damaged only costs time.
bool load(const fs::path& path, const data::Corpus& corpus, Measures& measures) {
  const io::Reader file(path);
  const int64_t bytes = std::ssize(bytes_of(measures));
  uint64_t sum = 0;
  return file.is_plain() && file.read(0, bytes, measures.data()) == bytes &&
         file.read(bytes, sizeof sum, &sum) == sizeof sum && sum == checksum_of(measures, corpus);
}

void save(const fs::path& path, const data::Corpus& corpus, const Measures& measures) {
  make_folder(path.parent_path());
  const uint64_t sum = checksum_of(measures, corpus);
  const auto write = [&] {
    io::Writer file(path);
    file.append(bytes_of(measures));
    file.append({reinterpret_cast<const char*>(&sum), sizeof sum});
    file.close();
  };
  try {
    io::until_written(path, write, io::Patience::kBrief);
  } catch (const IoError& error) {
    log::warn("{} The next start measures the audio again.", error.what());
  }
}

void measure_in_rounds(const comm::World& world, const Config& config, const data::Corpus& corpus,
                       const data::Tokenizer& tokenizer, int threads, Measures& measures) {
  const auto least_frames = [&](std::string_view text) {
    return config.model.least_frames(tokenizer.encode(text));
  };
  const int64_t share =
      std::min(ceil_div<int64_t>(corpus.size(), world.size()), kUtterancesInRound);
  Stopwatch since_report;
  for (int64_t done = 0; done < corpus.size();) {
    const int64_t first = std::min(done + world.rank() * share, corpus.size());
    Measures own(std::min(share, corpus.size() - first));
    world.together(
        [&] { data::measure(config.augmentation, corpus, least_frames, first, own, threads); });
    for (const std::string& part : world.gather(std::string(bytes_of(own)))) {
      std::copy(part.begin(), part.end(), reinterpret_cast<char*>(measures.data() + done));
      done += std::ssize(part) / int64_t{sizeof(data::Measure)};
    }
    if (since_report.seconds() < kSecondsBetweenReports) continue;
    log::info("measured {} of {} utterances for augmentation", done, corpus.size());
    since_report = {};
  }
}

void report_trimming(const data::Corpus& corpus, const Measures& measures) {
  int64_t removed = 0, utterances = 0;
  for (int64_t index = 0; index < corpus.size(); ++index) {
    const int64_t silence = corpus.samples(index) - measures[index].samples;
    removed += silence;
    utterances += silence > 0 ? 1 : 0;
  }
  const double seconds = static_cast<double>(removed) / corpus.front_end().sample_rate;
  log::info("trimming takes {:.1f}% of the audio, from {} utterances",
            100 * seconds / corpus.total_seconds(), utterances);
}

Measures measures_for(const comm::World& world, const Config& config, const data::Corpus& corpus,
                      const data::Tokenizer& tokenizer, int threads, const MeasuresFile& file) {
  Measures measures(corpus.size());
  bool loaded = false;
  world.on_leader([&] { loaded = file.trusted && load(file.path, corpus, measures); });
  world.broadcast(loaded);
  if (loaded) {
    world.broadcast(measures);
    return measures;
  }
  measure_in_rounds(world, config, corpus, tokenizer, threads, measures);
  world.on_leader([&] {
    if (config.augmentation.trim_silence) report_trimming(corpus, measures);
    if (!file.path.empty()) save(file.path, corpus, measures);
  });
  return measures;
}

}  // namespace

TrainingData::TrainingData(const Config& config, const std::vector<fs::path>& stores,
                           const std::vector<fs::path>& noise_stores)
    : speech(std::make_unique<data::Corpus>(stores, config.features, config.crop_seconds)),
      fingerprint(speech->fingerprint()) {
  require_waveforms_to_augment(config, *speech);
  const auto include = [&](uint64_t value) {
    fingerprint = checksum(&value, sizeof value, fingerprint);
  };
  for (size_t i = 0; i < config.weights.size(); ++i) include(speech->store_sizes()[i]);
  if (config.augmentation.noise.prob == 0) return;
  noise = std::make_unique<data::Corpus>(noise_stores, config.features);
  require_waveforms_to_augment(config, *noise);
  include(noise->fingerprint());
}

TrainingData open_training_data(const comm::World& world, const Config& config,
                                data::PrepareOptions options, bool may_replace) {
  const fs::path folder = options.out;
  options.front_end = config.stored_front_end();
  const auto stores_of = [&](const std::vector<fs::path>& sources, const std::string& name) {
    options.sources = sources;
    options.out = folder / name;
    return run::stores_for(world, options, may_replace);
  };
  std::vector<fs::path> stores, noise_stores;
  if (config.weights.empty()) stores = stores_of(config.train_data, "train");
  for (size_t i = 0; i < config.weights.size(); ++i)
    stores.push_back(stores_of({config.train_data[i]}, fmt::format("train-{}", i)).front());
  options.source_options = config.noise_source_options();
  if (config.augmentation.noise.prob > 0)
    noise_stores = stores_of(config.augmentation.noise_data, "noise");

  TrainingData data;
  world.together([&] { data = {config, stores, noise_stores}; });
  return data;
}

void require_waveforms_to_augment(const Config& config, const data::Corpus& corpus) {
  const fs::path store = corpus.store_of_features();
  if (store.empty() || !config.augmentation.enabled()) return;
  refuse(
      "{}: this store holds features, and the config augments waveforms. Give a source that has "
      "audio, or prepare one with this config or with none; or set augment.trim_silence=false and "
      "each augment.*.prob to 0.",
      store.string());
}

std::unique_ptr<data::Augmenter> make_augmenter(const comm::World& world, const Config& config,
                                                const data::Corpus& speech,
                                                const data::Corpus* noise,
                                                const data::Tokenizer& tokenizer, int threads,
                                                const MeasuresFile& file) {
  if (!config.augmentation.enabled()) return nullptr;
  Measures measures;
  if (config.augmentation.can_shorten())
    measures = measures_for(world, config, speech, tokenizer, threads, file);
  return std::make_unique<data::Augmenter>(config.augmentation, speech, noise, std::move(measures),
                                           config.seed);
}

}  // namespace headroom::train
