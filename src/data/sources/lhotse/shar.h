#pragma once

#include <functional>
#include <string>

#include "data/sources/source.h"

namespace headroom::data::lhotse {

// Where a cut is listed.
struct Listing {
  const Source& source;
  const fs::path& file;
  int64_t index;  // Among the file's cuts, from 0.
};

// A cut's audio or features in one of a Shar's tars.
struct SharMember {
  fs::path tar;  // The path of the tar, which may still need Source::find().
  std::string key;
  std::function<io::ByteRange()> open;
};

// Finds the data of a cut from cuts.N.jsonl in FIELD.N.tar. If it is missing, open() throws a
// BadInput with `reason`.
SharMember shar_member(const Listing& listing, const std::string& field, const std::string& cut_id,
                       const char* reason);
// Finds the member that a Shar pointer of the form TAR?o=START&e=END refers to.
SharMember shar_member_at(const Source& source, const std::string& pointer, const char* reason);

}  // namespace headroom::data::lhotse
