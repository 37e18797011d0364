#pragma once

#include <functional>
#include <vector>

#include "data/prepare/import_part.h"
#include "data/store/store.h"
#include "io/lease.h"

namespace headroom::data {

// The subfolder of an unfinished store in which an import keeps its parts until all are written.
// While this object exists, no other import can use the folder.
class Staging {
 public:
  // Turns a store back into an unfinished import with nothing to resume. The steps are ordered so
  // that a crash leaves either a finished store or an unfinished import.
  static void withdraw(const fs::path& store);

  // Refuses a `store` that holds anything but an unfinished import, or that another import is
  // writing.
  explicit Staging(fs::path store);
  // Removes the staging folder, unless the store is unfinished and the folder holds parts or a list
  // of bad entries.
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const fs::path& folder() const { return folder_; }

  // Returns the parts, sorted by first entry. They can overlap if ranks of an interrupted import
  // kept running.
  std::vector<ImportPart> parts() const;
  // Calls `keeps` on each part in order, removes the parts that it rejects, and returns the rest.
  std::vector<ImportPart> keep_only(const std::function<bool(const ImportPart&)>& keeps) const;

  // Moves the parts' shards, the stamps and any rejects file into the store, and then writes the
  // catalog.
  void publish(const std::vector<ImportPart>& parts, Catalog catalog) const;

 private:
  // Returns the files that an interrupted publish() had already moved into the store. Refuses a
  // store folder that holds any other files.
  std::vector<fs::path> left_over() const;

  const fs::path store_, folder_;
  bool store_existed_;
  std::optional<Lease> lease_;
};

}  // namespace headroom::data
