# From the bottom up: a library links only those that come before it. tests/layers holds the
# includes to the same order.
headroom_library(base PUBLIC fmt::fmt Threads::Threads
  PRIVATE Boost::headers spdlog::spdlog PkgConfig::icu PkgConfig::utf8proc PkgConfig::xxhash)
headroom_library(io PUBLIC headroom_base PRIVATE PkgConfig::archive PkgConfig::utf8proc PkgConfig::zlib)
headroom_library(formats PUBLIC headroom_io headroom_protobuf nlohmann_json::nlohmann_json
  PRIVATE Boost::headers PkgConfig::yaml_cpp)

headroom_library(hub PUBLIC headroom_formats PRIVATE PkgConfig::curl PkgConfig::crypto)

headroom_library(device PUBLIC headroom_formats headroom_kernels
  PRIVATE Boost::headers PkgConfig::openblas OpenMP::OpenMP_CXX)
headroom_link_nvidia(headroom_device PUBLIC CUDA::cublasLt cuDNN::cuDNN)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
target_compile_definitions(headroom_device PRIVATE HEADROOM_CUDA_ARCHITECTURES="${architectures}")
# It changes no result, and lets conversions from and to fp16 vectorise.
set_source_files_properties(device/cpu/cpu_matmul.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

headroom_library(comm PUBLIC headroom_device PRIVATE MPI::MPI_C)
headroom_link_nvidia(headroom_comm PUBLIC NCCL::NCCL)
headroom_library(cluster PUBLIC headroom_comm)
# `submit` carries the script, so that it works wherever the program is copied to.
headroom_embed(headroom_cluster cluster/job_script.h cluster::kTrainScript
  ${PROJECT_SOURCE_DIR}/slurm/train.sbatch)

headroom_library(graph PUBLIC headroom_device)
headroom_library(ops PUBLIC headroom_graph PRIVATE headroom_comm)

headroom_library(data PUBLIC headroom_formats
  PRIVATE Eigen3::Eigen HDF5::HDF5 PkgConfig::icu PkgConfig::mpg123 PkgConfig::sentencepiece
          PkgConfig::sndfile PkgConfig::soxr PkgConfig::vorbisfile)
# lilcom's predictions must be rounded exactly as the writer's were.
set_source_files_properties(data/sources/matrices/lilcom.cpp PROPERTIES
  COMPILE_OPTIONS -ffp-contract=off)
# These let the front end's loops vectorise.
set_source_files_properties(data/features/front_end.cpp data/features/power_spectra.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math")
# Without this, GCC checks every product of complex numbers in the FFT for infinities.
set_source_files_properties(data/augment/time_stretch.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)

headroom_library(nn PUBLIC headroom_ops headroom_data)
headroom_library(optim PUBLIC headroom_graph headroom_comm)
headroom_library(checkpoint PUBLIC headroom_optim headroom_data)
headroom_library(plan PUBLIC headroom_nn headroom_optim)
headroom_library(interop PUBLIC headroom_checkpoint headroom_nn headroom_hub PRIVATE PkgConfig::yaml_cpp)
headroom_library(families PUBLIC headroom_interop)
headroom_library(run PUBLIC headroom_cluster headroom_checkpoint headroom_plan)
headroom_library(infer PUBLIC headroom_run headroom_families PRIVATE Boost::headers PkgConfig::icu)
headroom_library(train PUBLIC headroom_infer)
headroom_library(selftest PUBLIC headroom_families)
headroom_library(report PUBLIC headroom_infer)
headroom_embed(headroom_report report/page.h report::kStyle ${CMAKE_CURRENT_SOURCE_DIR}/report/page.css)
headroom_embed(headroom_report report/page.h report::kScript ${CMAKE_CURRENT_SOURCE_DIR}/report/page.js)
headroom_library(bench PUBLIC headroom_train PRIVATE headroom_selftest)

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
