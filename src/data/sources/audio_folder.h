#pragma once

#include "data/sources/source.h"

namespace headroom::data {

// The audio files in a folder and below it, in the order of their names. A file's transcript is the
// .txt file of the same name, if there is one. Returns null if there is no audio file.
std::unique_ptr<Source> open_audio_folder(const fs::path& folder,
                                          std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
