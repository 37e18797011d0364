#pragma once

#include <string>
#include <string_view>

namespace headroom {

// Returns the text with each control character escaped, as in \n or \x1b, so that an id or a path
// can neither send commands to a terminal nor start a new line.
std::string printable(std::string_view text);

}  // namespace headroom
