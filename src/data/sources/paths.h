#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/files.h"

namespace headroom::data {

inline constexpr int64_t kMaxPatternFiles = 1'000'000;

bool is_there(const fs::path& path);
bool is_folder(const fs::path& path);
// The file's folder, as an absolute path with no trailing separator.
fs::path folder_of(const fs::path& file);

// The paths that a comma-separated list stands for. Each may hold ranges such as {0..511}, or as
// NeMo writes them, _OP_0..511_CL_. A path that exists stands for itself.
std::vector<fs::path> expand_list(const fs::path& list);

// Sorted by name, without hidden files. Refuses a folder that cannot be read.
std::vector<fs::path> contents_of_folder(const fs::path& folder);

// Parses a name of the form PREFIX N SUFFIX, with or without a final ".gz", and returns N. Returns
// nullopt for any other name.
std::optional<int64_t> number_in(std::string_view name, std::string_view prefix,
                                 std::string_view suffix);
// The folder's entries whose names number_in() accepts, sorted by their numbers.
std::vector<fs::path> numbered_files(const fs::path& folder, std::string_view prefix,
                                     std::string_view suffix);

// The folders in which to look for a relative path of Kaldi or Lhotse. Such paths are relative to
// the recipe's folder, where the scripts ran. That is either the working directory or, most likely,
// a folder above the one that lists the data.
std::vector<fs::path> recipe_folders(const fs::path& listing_folder);

}  // namespace headroom::data
