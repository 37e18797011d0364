#pragma once

#include <functional>
#include <vector>

#include "data/prepare/import_part.h"
#include "data/store/store.h"
#include "io/lease.h"

namespace headroom::data {

// The folder, within a store to be, where an import keeps its parts until all are there.
// While this lives, no other import may use it.
class Staging {
 public:
  // Makes a store count as an import that left nothing of use, which no crash can undo by half.
  static void withdraw(const fs::path& store);

  // Refuses a `store` that holds anything but an unfinished import, or that another is writing.
  explicit Staging(fs::path store);
  // Leaves nothing behind, unless there are parts or a list of bad entries.
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const fs::path& folder() const { return folder_; }

  // By their first entry. They overlap if ranks of an interrupted import have outlived it.
  std::vector<ImportPart> parts() const;
  // Removes all but the parts that `keeps` takes, asked in order, and returns those.
  std::vector<ImportPart> keep_only(const std::function<bool(const ImportPart&)>& keeps) const;

  // Moves the parts' shards, the stamps and any rejects into the store, and then lists them.
  void publish(const std::vector<ImportPart>& parts, Catalog catalog) const;

 private:
  // The store's files that a publication had moved when it was cut short. Refuses any others.
  std::vector<fs::path> left_over() const;

  const fs::path store_, folder_;
  bool store_existed_;
  std::optional<Lease> lease_;
};

}  // namespace headroom::data
