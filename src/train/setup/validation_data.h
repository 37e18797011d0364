#pragma once

#include "comm/world.h"
#include "data/prepare/prepare.h"
#include "infer/evaluator.h"
#include "train/setup/config.h"

namespace headroom::train {

// The utterances of data.valid, with a store for each of its sets.
struct ValidationData {
  // Collective. Sources that are not stores yet become ones in the folder `options.out`.
  ValidationData(const comm::World& world, const Config& config, data::PrepareOptions options);

  std::unique_ptr<data::Corpus> corpus;
};

// How a run decodes its validation data, which has so many utterances and seconds of audio.
infer::Evaluator::Options validation_options(const Config& config, int64_t utterances,
                                             double seconds, bool weights_are_sharded);

}  // namespace headroom::train
