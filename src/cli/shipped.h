#pragma once

#include <map>
#include <string>

#include "io/files.h"

// The configs and batch scripts that come with the program, wherever it is built or installed.
namespace headroom::cli {

// By name: "tiny-tdt", "train.sbatch".
std::map<std::string, fs::path> shipped_files();

// Refuses an unknown name, and suggests the nearest known one.
fs::path shipped_file(const std::string& name);

// A file of the user's, or else the shipped config of this name. An empty word stays empty.
fs::path find_config(const std::string& word);

}  // namespace headroom::cli
