#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/byte_range.h"

namespace headroom::io {

inline constexpr int64_t kMaxArchiveMembers = 10'000'000;

// The files in a tar or zip archive, to be read in any order and by any thread. Those that are
// stored as they are stay in place; compressed ones are unpacked into one nameless file in $TMPDIR.
class Archive {
 public:
  struct Member {
    std::string name;  // In NFC, without a leading "./".
    int64_t start = 0, size = 0;
    bool unpacked = false;  // If so, `start` is not an offset in the archive.
  };

  // Refuses an archive that is truncated or damaged, past a limit, or a Git LFS pointer.
  // One that cannot be opened is a BadInput with `reason`. The archive is not kept open.
  Archive(fs::path path, const char* reason);
  // One that is open already, such as a member of another. It stays open.
  explicit Archive(const ByteRange& file, int64_t most_members = kMaxArchiveMembers);

  // Refuses what the constructor would and a glance at the file's two ends shows.
  static void check_ends(const fs::path& path);

  const std::vector<Member>& members() const { return members_; }  // In the archive's order.
  bool has_repeated_names() const { return by_name_.size() < members_.size(); }
  // The last of that name, which is the one that unpacking would leave; or null.
  const Member* find(const std::string& name) const;
  ByteRange open(const Member& member) const;

 private:
  class Walk;

  void list_members(const ByteRange& file);
  void list_members_once(const ByteRange& file);

  fs::path path_;
  const char* reason_ = "";
  int64_t most_members_ = kMaxArchiveMembers;
  std::vector<Member> members_;
  std::unordered_map<std::string, size_t> by_name_;
  std::optional<ByteRange> held_, unpacked_;
};

}  // namespace headroom::io
