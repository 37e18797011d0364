#pragma once

#include <sys/stat.h>

#include <optional>
#include <vector>

#include "io/retry.h"

// Looking up, listing, renaming and removing. Unlike those of std::filesystem, none of these takes
// a call that failed for "there is no such file".
namespace headroom::io {

// Nothing for a path that names nothing, or that lies in a folder which this user may not enter.
// Use it and the next two to search; opening the path then tells the two cases apart.
std::optional<struct stat> look_up(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_file(const fs::path& path);

// Refuses a path that this user may not look up.
bool exists(const fs::path& path);
// Refuses a file that is absent, too.
int64_t size_of(const fs::path& file);
// Nothing unless the path is a symbolic link.
std::optional<fs::path> link_target(const fs::path& path);

// Sorted. Refuses what is no folder, or may not be read.
std::vector<fs::path> list(const fs::path& folder);

void rename(const fs::path& from, const fs::path& to, Patience patience = Patience::kFull);
// A file, or a folder with all that it holds. It need not be there.
void remove(const fs::path& path);
// The same for what does no harm if it stays: it neither waits nor throws.
void discard(const fs::path& path);

// Creates a folder whose name is the prefix and six random characters. Gives the errno, or 0.
int make_unique_folder(const fs::path& prefix, fs::path& made);
// With its links resolved as far as it exists; as it is, if it may not be looked up.
fs::path resolved(const fs::path& path);

}  // namespace headroom::io
