#pragma once

#include <string>

#include "formats/json.h"

namespace headroom::interop::nemo {

// A config as OmegaConf reads it, with the `cls` and `params` of Hydra 0.x brought up to date.
// `file` is for messages.
nlohmann::json parse_yaml(const std::string& text, const std::string& file);

std::string to_yaml(const nlohmann::json& config);

}  // namespace headroom::interop::nemo
