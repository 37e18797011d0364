#pragma once

#include <memory>

#include "data/sources/source.h"

namespace headroom::data {

bool is_kaldi_folder(const fs::path& folder);

// wav.scp with or without segments, or feats.scp; and text, if there is one.
std::unique_ptr<Source> open_kaldi_folder(const fs::path& folder,
                                          std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
