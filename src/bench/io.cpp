#include "base/stopwatch.h"
#include "bench/benchmarks.h"
#include "data/loader/loader.h"
#include "data/prepare/tokenizer_training.h"
#include "device/host.h"
#include "families/open_model.h"
#include "train/setup/training_data.h"

namespace headroom::bench {

LoaderSpeed time_reading(const train::Config& config, int steps) {
  if (config.train_data.empty()) refuse("data.train is not set. Add data.train=STORE.");
  const Stopwatch opening;
  const train::TrainingData opened(config, config.train_data, config.augmentation.noise_data);
  const data::Corpus& corpus = *opened.speech;
  data::Sampler sampler(corpus, config.batch_seconds, config.seed, config.weights);
  LoaderSpeed speed{corpus.size(), opening.seconds()};

  const auto tokenizer = config.init.empty() ? data::train_tokenizer(config.tokenizer, corpus)
                                             : families::open_model(config.init).tokenizer;
  const auto augmenter =
      train::make_augmenter({}, config, corpus, opened.noise.get(), *tokenizer, 1);
  const auto schedule = [&](int64_t step) {
    std::vector<data::Group> whole = {sampler.step(step)};
    if (augmenter) augmenter->foretell(whole.front());
    return whole;
  };
  const Stopwatch loading;
  const bool samples = corpus.store_of_features().empty() &&
                       config.device_makes_features(config.placement.expected_device());
  data::Loader loader(
      corpus, *tokenizer, schedule,
      {.last_step = steps, .training = true, .samples = samples, .augmenter = augmenter.get()});
  double seconds = 0;
  for (int step = 0; step < steps; ++step) {
    for (const data::Utterance& utterance : loader.next().utterances) seconds += utterance.seconds;
  }
  speed.audio_seconds_per_second = seconds / loading.seconds();
  speed.peak_resident_bytes = host::peak_resident_bytes();
  return speed;
}

}  // namespace headroom::bench
