#pragma once

#include <memory>

#include "data/sources/source.h"

namespace headroom::data {

// JSON records with audio_filepath, text, duration and offset, or other toolkits' names for those.
// The audio is in files, or in the tars of a tarred set.
std::unique_ptr<Source> open_nemo_manifest(const fs::path& path,
                                           std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
