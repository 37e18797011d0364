#pragma once

#include <optional>
#include <vector>

#include "hub/name.h"

namespace headroom::hub {

// A repository's folder in the cache, laid out as huggingface_hub does it. A file's contents lie in
// blobs/, named by their hash, and snapshots/COMMIT has links to them.
class Cache {
 public:
  explicit Cache(const Name& name);

  const fs::path& folder() const { return folder_; }
  fs::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  fs::path blob(const std::string& hash) const { return folder_ / "blobs" / hash; }
  fs::path lock_file(const std::string& hash) const;

  // The commit that the revision stood for when the hub was last asked.
  std::optional<std::string> known_commit() const;
  void note_commit(const std::string& commit) const;

  std::vector<std::string> files(const std::string& commit) const;
  void link(const std::string& commit, const std::string& file, const std::string& hash) const;
  // A file that a commit is known to lack need not be asked for.
  bool is_known_absent(const std::string& commit, const std::string& file) const;
  void note_absent(const std::string& commit, const std::string& file) const;

 private:
  Name name_;
  fs::path folder_;
};

}  // namespace headroom::hub
