#pragma once

#include "data/store/corpus.h"
#include "train/setup/start.h"

namespace headroom::train {

// Collective. Gives the start its tokenizer and model.vocabulary, and fits the weights of
// model.init to them. A tokenizer that has to be learned or changed is saved in `folder`.
// `validation` may be null.
void settle_vocabulary(const comm::World& world, Start& start, const data::Corpus& training,
                       const data::Corpus* validation, const fs::path& folder);

}  // namespace headroom::train
