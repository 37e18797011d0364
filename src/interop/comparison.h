#pragma once

#include "interop/saved_model.h"

namespace headroom::interop {

// "key: in one -> in the other" for each setting that makes the two compute differently. It looks
// only at their configs and front ends.
std::vector<std::string> architecture_differences(const SavedModel& one, const SavedModel& other);

// Refuses an export that would change the model. `reread` is its config after being written for
// `toolkit` and read back.
void require_kept(const SavedModel& model, const SavedModel& reread, std::string_view toolkit);

// Refuses tensors that are missing, left over or of another shape than the config says.
void require_matching_tensors(const SavedModel& model);

}  // namespace headroom::interop
