#pragma once

#include <string>
#include <string_view>

#include "io/retry.h"

// A line of text that is rewritten in place, at a fixed size. So other hosts see it change at their
// next reading, which a renamed file does not promise, and a full disk does not stop it.
namespace headroom {

// Both throw an IoError. A note is of use only while it is fresh, so they wait for a failing file
// system only if asked to.
void write_note(const fs::path& path, std::string_view text,
                io::Patience patience = io::Patience::kBrief);
// Empty if it is not there, or not this user's to read.
std::string read_note(const fs::path& path, io::Patience patience = io::Patience::kBrief);

}  // namespace headroom
