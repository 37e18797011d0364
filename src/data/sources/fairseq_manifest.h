#pragma once

#include <memory>

#include "data/sources/source.h"

namespace headroom::data {

// Whether this is a path, a tab and a count of samples.
bool is_fairseq_row(std::string_view line);

// Opens a fairseq manifest: a line with the root folder, followed by rows as above. Transcripts, if
// any, are the lines of a .wrd, .ltr or .phn file beside it.
std::unique_ptr<Source> open_fairseq_manifest(const fs::path& path,
                                              std::shared_ptr<SourceContext> context);

// Opens a looser form, whose rows have a space before the count, or no count. Any text file would
// match that form, so this returns null unless one of the first rows names an existing file.
std::unique_ptr<Source> open_loose_fairseq_manifest(const fs::path& path,
                                                    std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
