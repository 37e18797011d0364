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
  fs::path tar;  // As written.
  std::string key;
  std::function<io::ByteRange()> open;
};

// That of cuts.N.jsonl is in FIELD.N.tar. `reason` is for a BadInput, if it is not.
SharMember shar_member(const Listing& listing, const std::string& field, const std::string& cut_id,
                       const char* reason);
// From a pointer, TAR?o=START&e=END.
SharMember shar_member_at(const Source& source, const std::string& pointer, const char* reason);

}  // namespace headroom::data::lhotse
