#pragma once

#include <memory>

#include "data/sources/source.h"

namespace headroom::data {

// Opens the folder of a split, speaker or chapter in LibriSpeech's layout, or one *.trans.txt file.
// Returns null if `path` is none of these. Refuses a folder of several splits.
std::unique_ptr<Source> open_librispeech(const fs::path& path,
                                         std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
