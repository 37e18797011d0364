#include "cli/version.h"

#include <H5public.h>
#include <fmt/core.h>
#include <mpi.h>

#include <array>

#if HEADROOM_HAS_CUDA
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nccl.h>
#endif

namespace headroom::cli {
namespace {

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string_view all = text.data();
  return std::string(all.substr(0, all.find_first_of(",\n")));
}

std::string hdf5_version() {
  unsigned major = 0, minor = 0, release = 0;
  H5get_libversion(&major, &minor, &release);
  return fmt::format("{}.{}.{}", major, minor, release);
}

#if HEADROOM_HAS_CUDA
std::string cuda_version() {
  const auto dotted = [](int version) {
    return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  };
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return fmt::format("{}; {}", dotted(CUDART_VERSION),
                     driver > 0 ? "the driver has " + dotted(driver) : "no driver is installed");
}

// NCCL and cuDNN 9 both encode a version as major * 10000 + minor * 100 + patch.
std::string dotted(size_t version) {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

std::string nccl_version() {
  int version = 0;
  ncclGetVersion(&version);
  return dotted(version);
}

std::string cudnn_version() { return dotted(cudnnGetVersion()); }
#else
std::string cuda_version() { return "not in this build"; }
std::string nccl_version() { return cuda_version(); }
std::string cudnn_version() { return cuda_version(); }
#endif

}  // namespace

std::string versions() {
  return fmt::format("headroom {}\nMPI    {}\nCUDA   {}\nNCCL   {}\ncuDNN  {}\nHDF5   {}\n",
                     HEADROOM_VERSION, mpi_version(), cuda_version(), nccl_version(),
                     cudnn_version(), hdf5_version());
}

}  // namespace headroom::cli
