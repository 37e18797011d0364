#pragma once

#include <sys/stat.h>

#include <optional>
#include <vector>

#include "io/retry.h"

// Looking up, listing, renaming and removing files. Unlike std::filesystem, these functions never
// mistake a failed call for "there is no such file".
namespace headroom::io {

// Returns nullopt if the path does not exist, or lies in a folder that this user may not enter. Use
// look_up(), is_folder() and is_file() to search; opening the path later tells the two cases apart.
std::optional<struct stat> look_up(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_file(const fs::path& path);

// Refuses a path that this user may not look up.
bool exists(const fs::path& path);
// Refuses a file that is missing, or that this user may not look up.
int64_t size_of(const fs::path& file);
// Returns nullopt unless the path is a symbolic link.
std::optional<fs::path> link_target(const fs::path& path);

// Returns the folder's entries, sorted. Refuses a path that is not a readable folder.
std::vector<fs::path> list(const fs::path& folder);

void rename(const fs::path& from, const fs::path& to, Patience patience = Patience::kFull);
// Removes a file, or a folder with all its contents. A missing path is not an error.
void remove(const fs::path& path);
// Like remove(), but never waits or throws. Use it for files that do no harm if they stay.
void discard(const fs::path& path);

// Creates a folder whose name is the prefix and six random characters. Gives the errno, or 0.
int make_unique_folder(const fs::path& prefix, fs::path& made);
// Resolves the symbolic links in the part of the path that exists. Returns the path unchanged if it
// cannot be looked up.
fs::path resolved(const fs::path& path);

}  // namespace headroom::io
