#pragma once

#include <memory>

#include "data/sources/source.h"

namespace headroom::data {

bool is_kaldi_folder(const fs::path& folder);

// Opens a Kaldi data folder. The audio comes from wav.scp, with or without `segments`, or the
// features from feats.scp. Transcripts come from `text`, if that file exists.
std::unique_ptr<Source> open_kaldi_folder(const fs::path& folder,
                                          std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
