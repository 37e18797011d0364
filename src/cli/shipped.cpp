#include "cli/shipped.h"

#include "base/error.h"
#include "base/text.h"
#include "io/names.h"

namespace headroom::cli {
namespace {

// A build tree and a bundle have this folder next to the program. An installation has it elsewhere.
fs::path shared_folder() {
  const fs::path home = fs::read_symlink("/proc/self/exe").parent_path();
  return io::is_folder(home / "share/configs") ? home / "share" : home / HEADROOM_SHARE_FROM_BIN;
}

}  // namespace

std::map<std::string, fs::path> shipped_files() {
  std::map<std::string, fs::path> files;
  for (const char* folder : {"configs", "slurm"}) {
    const fs::path place = io::resolved(shared_folder() / folder);
    if (!io::is_folder(place)) continue;
    for (const fs::path& file : io::list(place)) {
      if (file.extension() == ".yaml") files[file.stem()] = file;
      if (file.extension() == ".sbatch") files[file.filename()] = file;
    }
  }
  return files;
}

fs::path shipped_file(const std::string& name) {
  const std::map<std::string, fs::path> files = shipped_files();
  if (const auto found = files.find(name); found != files.end()) return found->second;
  if (files.empty()) {
    refuse(
        "{}: there is no such file, and the program's own configs are not in {}. Give a path, or "
        "install headroom again.",
        name, shared_folder().lexically_normal().string());
  }
  std::vector<std::string> names;
  names.reserve(files.size());
  for (const auto& entry : files) names.push_back(entry.first);
  refuse(
      "{}: there is no such file, and headroom ships none of this name. Did you mean {}? "
      "`headroom where` lists them.",
      name, nearest(name.substr(0, 200), names));
}

fs::path find_config(const std::string& word) {
  // A run folder is often named after its config, and must not hide it.
  const bool is_folder = io::is_folder(word);
  if (word.empty() || (io::look_up(word) && !is_folder)) return word;
  const std::map<std::string, fs::path> files = shipped_files();
  if (files.contains(word)) return files.at(word);
  // A word that looks like a path is treated as one, because reading it gives a more precise error.
  const std::string extension = fs::path(word).extension();
  const bool is_path = is_folder || word.find('/') != std::string::npos || extension == ".yaml" ||
                       extension == ".yml";
  if (const std::string stem = fs::path(word).stem();
      is_path && !is_folder && files.contains(stem)) {
    refuse("{}: there is no such file. Check the path, or write just {} for headroom's own.", word,
           stem);
  }
  return is_path ? fs::path(word) : shipped_file(word);
}

}  // namespace headroom::cli
