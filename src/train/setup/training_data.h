#pragma once

#include <memory>

#include "comm/world.h"
#include "data/augment/augmenter.h"
#include "train/setup/config.h"

// A run's corpus, its noise and its augmenter. Every function that takes a World is collective.
namespace headroom::train {

struct TrainingData {
  TrainingData() = default;
  // Refuses stored features if the config augments waveforms.
  TrainingData(const Config& config, const std::vector<fs::path>& stores,
               const std::vector<fs::path>& noise_stores);

  std::unique_ptr<data::Corpus> speech;
  std::unique_ptr<data::Corpus> noise;  // Null unless noise is added.
  uint64_t fingerprint = 0;  // It covers both corpora, and the boundaries of the weighted corpora.
};

// Sources among data.train and the noise become stores in the folder `options.out`: of waveforms if
// the config augments them, and one for each weight. `may_replace` is as for stores_for().
TrainingData open_training_data(const comm::World& world, const Config& config,
                                data::PrepareOptions options, bool may_replace);

// Refuses a corpus with stored features if the config augments waveforms.
void require_waveforms_to_augment(const Config& config, const data::Corpus& corpus);

// Where the utterances' measures are kept from one start of a run to the next.
struct MeasuresFile {
  fs::path path;         // Empty for none.
  bool trusted = false;  // The config and the tokenizer are those that it was written for.
};

// Null if the config augments no waveforms. The ranks share the measuring.
std::unique_ptr<data::Augmenter> make_augmenter(const comm::World& world, const Config& config,
                                                const data::Corpus& speech,
                                                const data::Corpus* noise,
                                                const data::Tokenizer& tokenizer, int threads,
                                                const MeasuresFile& file = {});

}  // namespace headroom::train
