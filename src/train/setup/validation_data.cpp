#include "train/setup/validation_data.h"

#include <cmath>

#include "base/checksum.h"
#include "cluster/agreement.h"
#include "run/datasets.h"

namespace headroom::train {

ValidationData::ValidationData(const comm::World& world, const Config& config,
                               data::PrepareOptions options) {
  // Two manifests with the same lines mean other audio if they lie in other folders.
  std::string places;
  for (const fs::path& source : config.valid_data) places += source.string() + "\n";
  options.sources = config.valid_data;
  options.out /= fmt::format("valid-{:016x}", checksum(places));
  const std::vector<fs::path> stores = run::store_for_each(world, options);
  world.together([&] {
    corpus = std::make_unique<data::Corpus>(stores, config.features, config.crop_seconds);
  });
  cluster::require_same_contents(world, corpus->fingerprint(), "data in data.valid");
}

infer::Evaluator::Options validation_options(const Config& config, int64_t utterances,
                                             double seconds, bool weights_are_sharded) {
  if (config.model.transcribes()) {
    return {.skipped_passes = config.skipped_passes,
            .language = config.language,
            .weights_are_lent = weights_are_sharded};
  }
  // Pre-training's groups hold about as much audio as in training.
  const auto size = static_cast<double>(utterances);
  const double in_group = config.batch_seconds / config.groups / seconds * size;
  return {.group_size = static_cast<int>(std::clamp(std::round(in_group), 1.0, size)),
          .skipped_passes = config.skipped_passes};
}

}  // namespace headroom::train
