#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

// Operations on whole files and folders. Like all of io/, they retry transient errors and then
// throw an IoError.
namespace headroom {

namespace fs = std::filesystem;

// The whole file. Refuses one that is missing, unreadable or larger than `max_bytes`; `what` names
// it in the message ("the config").
std::string read_file(const fs::path& path, std::string_view what, int64_t max_bytes);

// Replaces `path` so that a crash leaves either the old contents or the new.
void write_file(const fs::path& path, std::string_view contents);

// Flushes a folder's entries to the disk. Flush a file through its io::Writer instead, because the
// only remedy for a failed flush is to write the file again.
void sync_to_disk(const fs::path& path);

// Creates the folder and its parents, or refuses with the reason.
void make_folder(const fs::path& path);

// Gives a finished folder its final name. Its files must be on the disk already.
void rename_durably(const fs::path& from, const fs::path& to);

}  // namespace headroom
