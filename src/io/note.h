#pragma once

#include <string>
#include <string_view>

#include "io/retry.h"

// A note is a file with one line of text, of a fixed size, that is overwritten in place. Other
// hosts then see a change at their next read, which a rename does not guarantee, and a full disk
// does not block an update.
namespace headroom {

// Both functions throw an IoError on failure. By default they do not wait for a failing file
// system, because a note is useful only while it is fresh.
void write_note(const fs::path& path, std::string_view text,
                io::Patience patience = io::Patience::kBrief);
// Returns an empty string if the note is missing, or if this user may not read it.
std::string read_note(const fs::path& path, io::Patience patience = io::Patience::kBrief);

}  // namespace headroom
