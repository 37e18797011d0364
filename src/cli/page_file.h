#pragma once

#include "base/error.h"
#include "base/text.h"
#include "io/files.h"

namespace headroom::cli {

inline bool names_page(const fs::path& path) {
  const std::string extension = ascii_lower(path.extension().string());
  return extension == ".html" || extension == ".htm";
}

// The name must end in .html, so that a mistyped path cannot overwrite a config or a run's records.
inline void write_page(const fs::path& path, std::string_view page) {
  if (!names_page(path))
    refuse("{}: a page's name must end in .html. Give another.", path.string());
  if (path.has_parent_path()) make_folder(path.parent_path());
  write_file(path, page);
}

}  // namespace headroom::cli
