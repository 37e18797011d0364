#pragma once

#include <vector>

#include "hub/name.h"

namespace headroom::hub {

// Returns the cache's folder for this hf:// name, after downloading the files that headroom reads.
// The folder's own name is the commit. A Transformers model is taken if its model_type is one of
// `types`, and otherwise the repository's .nemo file. The hub is not asked about a commit that is
// cached in full, nor twice about one name.
fs::path fetch(const fs::path& model, const std::vector<std::string>& types);

// The model in such a folder: the folder itself, or its .nemo file.
fs::path model_in(const fs::path& folder, const std::vector<std::string>& types);

// Makes fetch() return the folder that another process has fetched, if it can be seen from here.
void adopt(const fs::path& model, const fs::path& folder);

}  // namespace headroom::hub
