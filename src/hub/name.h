#pragma once

#include <string>

#include "io/files.h"

// Models on the Hugging Face hub. This folder is the only code that uses the network.
namespace headroom::hub {

// hf://OWNER/NAME[@REVISION]
struct Name {
  static constexpr std::string_view kScheme = "hf://";

  static bool is_one(const fs::path& model) { return model.native().starts_with(kScheme); }
  // Refuses a malformed one.
  explicit Name(const fs::path& model);

  bool is_pinned() const;  // Whether the revision is a commit.
  std::string at(const std::string& commit) const;

  std::string repository;  // OWNER/NAME
  std::string revision;    // `main`, unless one is given.
};

// Whether the text could be OWNER/NAME.
bool is_repository(std::string_view text);
// Whether it is a hash of so many hexadecimal digits.
bool is_hash(std::string_view text, size_t digits);
inline constexpr size_t kSha1Digits = 40, kSha256Digits = 64;
// Whether it is a relative path that cannot leave the folder that it is appended to.
bool stays_inside(std::string_view path);

}  // namespace headroom::hub
