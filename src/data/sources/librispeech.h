#pragma once

#include <memory>

#include "data/sources/source.h"

namespace headroom::data {

// A split's, speaker's or chapter's folder, or one *.trans.txt. Null if it is none of these.
// Refuses a folder of several splits.
std::unique_ptr<Source> open_librispeech(const fs::path& path,
                                         std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
