#pragma once

#include <memory>

#include "interop/saved_model.h"

// Weights with and without low-rank adapters.
namespace headroom::interop {

// Adds those of the model's adapters that the weights lack, with their initial values.
std::unique_ptr<formats::TensorSource> with_new_adapters(
    std::unique_ptr<formats::TensorSource> weights, const graph::ParameterSet& parameters,
    uint64_t seed);

// Makes it a model without adapters that computes the same. Each is merged into its layer's weight
// as that is read.
void merge_adapters(SavedModel& model);

// Writes the adapters as PEFT does, into an existing folder. `prefix` comes before the layers'
// names in Transformers, and `base` is the path that PEFT is to load the base model from.
void write_peft_adapter(SavedModel model, const std::string& prefix, const fs::path& base,
                        const fs::path& folder);

}  // namespace headroom::interop
