#pragma once

#include <string>

namespace headroom::cli {

// The versions of the program and of the libraries that it has loaded. It needs no GPU and no MPI
// launch.
std::string versions();

}  // namespace headroom::cli
