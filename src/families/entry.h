#pragma once

#include <memory>

#include "interop/interchange.h"
#include "nn/family.h"

namespace headroom::families {

// All that a family's folder gives to the rest of headroom.
struct Entry {
  std::unique_ptr<nn::Family> family;  // With its default values.
  interop::Interchange interchange;
};

}  // namespace headroom::families
