#pragma once

#include "device/matmul.h"

namespace headroom {

// headroom's own threads each make single-threaded BLAS calls. A second thread pool inside BLAS
// would compete for the cores, since both pools spin while they wait.
void make_blas_single_threaded();
void cpu_matmul(const Matmul& product, int threads);

}  // namespace headroom
