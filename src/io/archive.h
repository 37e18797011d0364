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

// The files in a tar or zip archive, readable in any order and from any thread. Uncompressed
// members are read in place. Compressed members are unpacked into one unlinked file in $TMPDIR.
class Archive {
 public:
  struct Member {
    std::string name;  // In NFC, without a leading "./".
    int64_t start = 0, size = 0;
    bool unpacked = false;  // If so, `start` is not an offset in the archive.
  };

  // Refuses an archive that is truncated, damaged, over a limit or a Git LFS pointer. Throws a
  // BadInput with `reason` if the file cannot be opened. The file is not kept open.
  Archive(fs::path path, const char* reason);
  // Reads an archive that is already open, such as a member of another archive, and keeps it open.
  explicit Archive(const ByteRange& file, int64_t most_members = kMaxArchiveMembers);

  // A quick check that reads only the file's first and last blocks. Refuses a Git LFS pointer, an
  // empty file and a truncated tar.
  static void check_ends(const fs::path& path);

  const std::vector<Member>& members() const { return members_; }  // In the archive's order.
  bool has_repeated_names() const { return by_name_.size() < members_.size(); }
  // Returns the last member with this name, which is the one that unpacking would leave, or null.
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
