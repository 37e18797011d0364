#pragma once

#include <functional>
#include <optional>

#include "interop/fields.h"

// What the configs of all Hugging Face folders have in common.
namespace headroom::interop {

// Call it last: it accounts for the keys that any model's config may have, and refuses the rest.
void close_model_config(const Fields& config);

// Calls `read` on the options of the model's feature extractor, and refuses any that it does not
// handle. Returns nothing if the model has no feature extractor.
std::optional<Settings> read_feature_extractor(const fs::path& model,
                                               const std::function<void(const Fields&)>& read);

// Transformers' Trainer often leaves the tokenizer and the front end's config only above its
// checkpoint-N folders. This gives that parent if it has one of these files and `folder` has none.
fs::path folder_with(const fs::path& folder, std::initializer_list<const char*> files);

}  // namespace headroom::interop
