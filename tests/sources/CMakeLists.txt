headroom_test(sources headroom_interop PkgConfig::archive PkgConfig::sndfile)
target_sources(sources_test PRIVATE ../fuzz/parsers.cpp ../fuzz/data_parsers.cpp
  ../fuzz/model_parsers.cpp)
