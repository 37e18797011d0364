#pragma once

#include "formats/settings.h"

namespace headroom::train {

// Refuses a setting of NeMo, icefall or fairseq, in whatever section, and says what replaces it.
void refuse_foreign_keys(const Settings& settings);

}  // namespace headroom::train
