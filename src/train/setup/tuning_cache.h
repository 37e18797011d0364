#pragma once

#include <optional>

#include "device/tuner.h"
#include "io/files.h"

namespace headroom::train {

struct KernelChoices {
  std::vector<std::string> declined;  // The names of overrides.
  std::vector<ProductChoice> products;
};

// A file in the user's cache folder. Training can do without it, so a file that cannot be read or
// written is only reported.
class TuningCache {
 public:
  // `subject` is all that the choices depend on, apart from the program itself.
  explicit TuningCache(const std::string& subject);

  const fs::path& file() const { return file_; }
  std::optional<KernelChoices> load() const;
  void save(const KernelChoices& choices) const;

 private:
  fs::path file_;  // Empty for a user who has no home.
};

}  // namespace headroom::train
