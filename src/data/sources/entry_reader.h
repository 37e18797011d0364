#pragma once

#include <variant>

#include "data/sources/source.h"

namespace headroom::data {

using Content = std::variant<Audio, StoredFeatures>;

// Reads what entries point to. Keep one for the life of a thread: it holds files open, so that the
// spans of a long one are decoded in one pass.
class EntryReader {
 public:
  // Features only where the source has no audio, or SourceOptions::prefer chose them.
  // Throws a BadInput for a bad entry, and any other Error for what must stop the import.
  Content read(const Entry& entry);

 private:
  AudioReader audio_;
};

}  // namespace headroom::data
