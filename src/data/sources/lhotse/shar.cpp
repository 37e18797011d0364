#include "data/sources/lhotse/shar.h"

#include <algorithm>

#include "base/unicode.h"
#include "data/sources/audio_place.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"

namespace headroom::data::lhotse {
namespace {

std::string_view without_extension(std::string_view name) {
  return name.substr(0, name.rfind('.'));
}

// Each cut has two members, in the cuts' order: ID.EXTENSION, then ID.json.
const io::Archive::Member* find_data(const io::Archive& tar, const fs::path& path,
                                     const std::string& id, size_t index) {
  const std::vector<io::Archive::Member>& members = tar.members();
  const auto is_data = [&](size_t at) {
    return at < members.size() && without_extension(members[at].name) == id;
  };
  if (is_data(2 * index)) return &members[2 * index];
  // Cuts have been removed from the manifest or reordered, so search by name.
  if (tar.has_repeated_names()) {
    refuse("{}: ids repeat here, and the cuts are in another order. Export the Shar again.",
           path.string());
  }
  const io::Archive::Member* description = tar.find(id + ".json");
  const size_t at = description != nullptr ? description - members.data() : 0;
  return at > 0 && is_data(at - 1) ? &members[at - 1] : nullptr;
}

}  // namespace

SharMember shar_member(const Listing& listing, const std::string& field, const std::string& cut_id,
                       const char* reason) {
  const std::string name = listing.file.filename();
  const size_t end = name.rfind(".jsonl");
  if (!name.starts_with("cuts.") || end == std::string::npos) {
    refuse(
        "these cuts belong to a Shar. Give its folder, or a cuts.NNNNNN.jsonl.gz that is in it.");
  }
  const fs::path tar = folder_of(listing.file) / (field + name.substr(4, end - 4) + ".tar");
  SourceContext& context = listing.source.context();
  context.check_archive(tar);
  return {tar, fmt::format("{}/{}", tar.string(), listing.index),
          [&context, tar, id = to_nfc(cut_id), index = listing.index, reason] {
            const auto archive = context.archive(tar, reason);
            const io::Archive::Member* member = find_data(*archive, tar, id, index);
            if (member == nullptr || member->name.ends_with(".nodata")) {
              reject(reason, "{} has nothing for the cut `{:.200}`. Export the Shar again.",
                     tar.string(), id);
            }
            return archive->open(*member);
          }};
}

SharMember shar_member_at(const Source& source, const std::string& pointer, const char* reason) {
  const size_t mark = pointer.rfind("?o=");
  if (mark == std::string::npos) {
    reject("bad field", "`{:.200}` is not a pointer into a Shar. Export the cuts again.", pointer);
  }
  const std::string tar = pointer.substr(0, mark);
  require_plain_path(tar);
  return {tar, pointer, [&source, tar, header = leading_integer(pointer.substr(mark + 3)), reason] {
            const auto archive = source.context().archive(source.find(tar), reason);
            const std::vector<io::Archive::Member>& members = archive->members();
            const auto member =
                std::partition_point(members.begin(), members.end(),
                                     [&](const auto& each) { return each.start <= header; });
            if (member == members.end() || member->unpacked) {
              reject(reason, "{} has no member at byte {}. Export the cuts again.", tar, header);
            }
            return archive->open(*member);
          }};
}

}  // namespace headroom::data::lhotse
