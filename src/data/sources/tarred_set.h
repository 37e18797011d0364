#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "base/bad_input.h"
#include "base/memo.h"
#include "data/sources/audio_place.h"
#include "io/archive.h"

namespace headroom::data {

// The manifests of the tarred set in a folder, or of its buckets. None if it holds no such set.
std::vector<fs::path> tarred_manifests_in(const fs::path& folder);

// The files audio_N.tar that go with a NeMo manifest.
class TarredSet {
 public:
  // For each audio name that occurs on several manifest lines, the numbers of those lines.
  // FindLines considers only the lines whose shard_id is `shard`, or that have none if `shard` is
  // nullopt.
  using LinesByName = std::map<std::string, std::vector<int64_t>>;
  using FindLines = std::function<LinesByName(std::optional<int64_t> shard)>;

  TarredSet(const fs::path& manifest, SourceContext& context, FindLines find_lines);

  bool empty() const { return tars_.empty(); }
  // `shard` is nullopt for old manifests, which do not say which tar holds a member.
  AudioPlace place_of(const std::string& name, std::optional<int64_t> shard, int64_t line) const;

 private:
  // One candidate member for a name. A name can repeat within a tar, and across the tars of a set.
  struct Choice {
    std::shared_ptr<const io::Archive> archive;
    const io::Archive::Member* member;
  };
  std::vector<Choice> members_called(const std::string& name, const fs::path& tar) const;
  std::set<size_t> tars_that_may_hold(const std::string& name) const;
  std::vector<int64_t> lines_with(const std::string& name, std::optional<int64_t> shard) const;
  Choice choose(const std::string& name, std::optional<int64_t> shard, const fs::path& tar,
                int64_t line) const;

  SourceContext& context_;
  FindLines find_lines_;
  mutable Memo<LinesByName> lines_{4, 1 << 16};
  fs::path folder_;
  std::vector<fs::path> tars_;
  std::vector<int64_t> numbers_;
  mutable std::mutex mutex_;
  // For lines that give no shard: the hash of each member's name, with its tar's index, sorted.
  mutable std::optional<std::vector<std::pair<size_t, size_t>>> tars_by_name_;
  // The error from a tar that could not be read, and so is missing from `tars_by_name_`.
  mutable std::optional<BadInput> unreadable_;
  mutable std::atomic<bool> checked_all_ = false;
};

}  // namespace headroom::data
