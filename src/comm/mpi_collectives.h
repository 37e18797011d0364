#pragma once

#include "comm/collectives.h"

namespace headroom::comm {

std::unique_ptr<Collectives> open_mpi(const World& world);

}  // namespace headroom::comm
