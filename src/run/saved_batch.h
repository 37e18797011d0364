#pragma once

#include "data/loader/loader.h"
#include "nn/micro_batch.h"

namespace headroom::run {

// A micro-batch with all that the model saw of it, so that it can run again without the store.
void save_batch(const fs::path& path, const nn::MicroBatch& batch);
data::Batch load_batch(const fs::path& path);

}  // namespace headroom::run
