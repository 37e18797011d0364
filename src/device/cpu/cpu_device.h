#pragma once

#include <memory>

#include "device/device.h"

namespace headroom {

std::unique_ptr<Device> open_cpu(int threads);

}  // namespace headroom
