#pragma once

#include <memory>

#include "data/sources/source.h"
#include "data/sources/table_header.h"

namespace headroom::data {

// A CSV or TSV file with a row for each utterance, such as Common Voice's.
std::unique_ptr<Source> open_table(const fs::path& path, TableHeader header,
                                   std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
