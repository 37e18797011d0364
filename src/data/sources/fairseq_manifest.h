#pragma once

#include <memory>

#include "data/sources/source.h"

namespace headroom::data {

// Whether this is a path, a tab and a count of samples.
bool is_fairseq_row(std::string_view line);

// A root folder, then such rows. The transcripts, if any, are the lines of a .wrd, .ltr or .phn
// beside it.
std::unique_ptr<Source> open_fairseq_manifest(const fs::path& path,
                                              std::shared_ptr<SourceContext> context);

// The same with a space before each count, or with none. Any text would pass for that, so it gives
// null unless the file of one of the first rows is there.
std::unique_ptr<Source> open_loose_fairseq_manifest(const fs::path& path,
                                                    std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
