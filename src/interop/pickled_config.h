#pragma once

#include "formats/json.h"
#include "formats/pickle.h"

// The configs that toolkits pickle into their checkpoints.
namespace headroom::interop {

// What an argparse.Namespace, an OmegaConf container or node, or an enumerator stands for.
const formats::Pickle::Value* unwrapped(const formats::Pickle::Value* value);

// With null for any other object. Refuses one that contains itself. `file` is for that message.
nlohmann::json pickled_json(const formats::Pickle::Value& value, const std::string& file);

}  // namespace headroom::interop
