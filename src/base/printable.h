#pragma once

#include <string>
#include <string_view>

namespace headroom {

// With each control character spelled out, as in \n or \x1b, so that an id or a path can neither
// command a terminal nor start a line of its own.
std::string printable(std::string_view text);

}  // namespace headroom
