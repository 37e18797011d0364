#pragma once

#include <string_view>

namespace headroom::io {

// Whether a file that starts with `head` is what Git leaves in place of a large file.
inline bool is_lfs_pointer(std::string_view head) {
  return head.starts_with("version https://git-lfs.");
}

// Messages put this text after the file's name.
inline constexpr std::string_view kLfsAdvice =
    "is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository.";

}  // namespace headroom::io
