headroom_library(data
  PUBLIC headroom_base
  PRIVATE Boost::headers HDF5::HDF5 nlohmann_json::nlohmann_json Eigen3::Eigen PkgConfig::sentencepiece
          PkgConfig::sndfile PkgConfig::soxr PkgConfig::utf8proc Threads::Threads
          PkgConfig::archive PkgConfig::mpg123 PkgConfig::vorbisfile PkgConfig::zlib PkgConfig::icu)
# lilcom's predictions must be rounded exactly as the writer's were.
set_source_files_properties(codecs/lilcom.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
# These let the front end's loops vectorise.
set_source_files_properties(front_end.cpp power_spectra.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math")
# Without this, GCC checks every product of complex numbers in the FFT for infinities.
set_source_files_properties(augment/time_stretch.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
