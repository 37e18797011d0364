#pragma once

#include "formats/json.h"
#include "formats/pickle.h"

// The configs that toolkits pickle into their checkpoints.
namespace headroom::interop {

// Returns the plain value inside an argparse.Namespace, an OmegaConf container or node, or an
// enumerator.
const formats::Pickle::Value* unwrapped(const formats::Pickle::Value* value);

// Converts a pickled config to JSON, with null for objects of unknown classes. Refuses a config
// that contains itself. `file` is for that message.
nlohmann::json pickled_json(const formats::Pickle::Value& value, const std::string& file);

}  // namespace headroom::interop
