#pragma once

#include <vector>

#include "families/entry.h"

namespace headroom::families {

const std::vector<Entry>& all();

// Registers a family from outside this library. Call it before any config is read, for example with
// `const bool added = families::add(mine::entry());` at namespace scope.
bool add(Entry entry);

// Every key with its default, and the first family chosen.
nn::ModelConfig default_config();
// The base config that another toolkit's settings are applied to. Its dropout rates are zero, so an
// imported model has only the dropout that its own config states.
nn::ModelConfig import_defaults();

const interop::Interchange& interchange_of(const nn::ModelConfig& config);
interop::nemo::Encoders nemo_encoders();

}  // namespace headroom::families
