#pragma once

#include "interop/saved_model.h"
#include "tests/support/files.h"

namespace headroom::test {

using Keys = std::vector<std::string>;

// Saves a very small hybrid with random weights as a checkpoint. `keys` change its config, and its
// `tokenizer.kind`.
fs::path save_small_model(const fs::path& folder, const Keys& keys = {}, uint64_t seed = 1);

// Every value of every tensor.
std::map<std::string, std::vector<float>> values_of(const formats::TensorSource& tensors);

// In architecture, front end, tokens and weights. The tokens are also compared on `unknown` text.
void expect_same_model(const fs::path& found, const fs::path& expected,
                       const std::string& unknown = "ЖЖ");

// Why the model cannot be loaded.
std::string refusal_of_model(const fs::path& path);

// Replaces text that the file must have.
void edit(const fs::path& file, const std::string& before, const std::string& after);

}  // namespace headroom::test
