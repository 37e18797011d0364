#pragma once

#include "device/matmul.h"

namespace headroom {

// The threads are ours, each with a single-threaded BLAS call: two pools that both spin while they
// wait would take the cores from each other.
void make_blas_single_threaded();
void cpu_matmul(const Matmul& product, int threads);

}  // namespace headroom
