# From the bottom up: a library links only those that come before it in this file.
headroom_library(base PUBLIC headroom_protobuf fmt::fmt Threads::Threads
  PRIVATE Boost::headers spdlog::spdlog PkgConfig::utf8proc PkgConfig::yaml_cpp PkgConfig::xxhash)
headroom_library(device PUBLIC headroom_base headroom_kernels
  PRIVATE PkgConfig::openblas OpenMP::OpenMP_CXX)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
target_compile_definitions(headroom_device PRIVATE HEADROOM_CUDA_ARCHITECTURES="${architectures}")
# It changes no result, and lets conversions from and to fp16 vectorise.
set_source_files_properties(device/cpu_matmul.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
headroom_library(comm PUBLIC headroom_device PRIVATE MPI::MPI_C)
headroom_link_nvidia(headroom_device PUBLIC CUDA::cublasLt cuDNN::cuDNN)
headroom_link_nvidia(headroom_comm PUBLIC NCCL::NCCL)
add_subdirectory(cluster)
headroom_library(graph PUBLIC headroom_device)
headroom_library(ops PUBLIC headroom_graph)
add_subdirectory(data)
headroom_library(models PUBLIC headroom_ops headroom_data)
headroom_library(optim PUBLIC headroom_graph headroom_comm)
headroom_library(decode PUBLIC headroom_models nlohmann_json::nlohmann_json PRIVATE PkgConfig::icu)
headroom_library(checkpoint PUBLIC headroom_optim headroom_data nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::archive)
headroom_library(interop PUBLIC headroom_checkpoint headroom_models PRIVATE PkgConfig::yaml_cpp)
headroom_library(plan PUBLIC headroom_models headroom_optim)
headroom_library(train PUBLIC headroom_cluster headroom_plan headroom_decode headroom_interop
  PRIVATE Boost::headers)
headroom_library(selftest PUBLIC headroom_ops headroom_optim)
headroom_library(bench PUBLIC headroom_train PRIVATE headroom_selftest)
add_subdirectory(report)

file(GLOB commands CONFIGURE_DEPENDS cli/*.cpp)
add_library(headroom_cli OBJECT ${commands})
target_link_libraries(headroom_cli PUBLIC headroom_bench headroom_report headroom_selftest
  Boost::program_options HDF5::HDF5 MPI::MPI_C)
file(RELATIVE_PATH share_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/headroom)
target_compile_definitions(headroom_cli PRIVATE HEADROOM_VERSION="${PROJECT_VERSION}"
  HEADROOM_SHARE_FROM_BIN="${share_from_bin}")
add_executable(headroom)
target_link_libraries(headroom PRIVATE headroom_cli)
set_target_properties(headroom PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
