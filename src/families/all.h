#pragma once

#include <vector>

#include "families/entry.h"

namespace headroom::families {

const std::vector<Entry>& all();

// For a program that is built with a family of its own. Call it before any config is read, as in
// `const bool added = families::add(mine::entry());` at namespace scope.
bool add(Entry entry);

// Every key with its default, and the first family chosen.
nn::ModelConfig default_config();
// What a config from another toolkit is applied to. It has no dropout but what that config states.
nn::ModelConfig import_defaults();

const interop::Interchange& interchange_of(const nn::ModelConfig& config);
interop::nemo::Encoders nemo_encoders();

}  // namespace headroom::families
