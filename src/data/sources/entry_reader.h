#pragma once

#include <variant>

#include "data/sources/source.h"

namespace headroom::data {

using Content = std::variant<Audio, StoredFeatures>;

// Reads the audio or features that entries refer to. Keep one reader for the life of a thread: it
// holds files open, so that the spans of a long file are decoded in one pass.
class EntryReader {
 public:
  // Returns features only if the source has no audio, or SourceOptions::prefer chose them. Throws a
  // BadInput for a bad entry, and any other Error for a problem that must stop the import.
  // If the audio is in a file of its own, it reads at most `most_seconds` of it, unless that is 0.
  Content read(const Entry& entry, double most_seconds = 0);

 private:
  AudioReader audio_;
};

}  // namespace headroom::data
