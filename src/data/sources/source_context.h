#pragma once

#include "base/memo.h"
#include "data/sources/kaldi/keyed_file.h"
#include "data/sources/matrices/lilcom.h"
#include "data/sources/source_options.h"
#include "io/archive.h"

namespace headroom::data {

// What the sources of one import share: its options, and slow work that many entries need.
struct SourceContext {
  struct DecodedFile {
    Matrix matrix;
    LilcomRounding rounding;
  };

  explicit SourceContext(const SourceOptions& chosen) : options(chosen) {}

  std::shared_ptr<const io::Archive> archive(const fs::path& path, const char* reason) {
    return archives.get(path, [&] { return io::Archive(path, reason); });
  }

  // Call this while entries are listed, so that a truncated archive is reported before any audio is
  // decoded.
  void check_archive(const fs::path& path) {
    checked_archives.get(path, [&] {
      io::Archive::check_ends(path);
      return true;
    });
  }

  const SourceOptions options;
  Memo<io::Archive> archives{8, 1 << 16};
  Memo<bool> checked_archives{1 << 16, 1 << 16};
  Memo<io::ByteRange> command_outputs{8, 256};  // Each holds a temporary file open.
  Memo<DecodedFile> feature_files{4, 16};
  Memo<ValuesByKey> scp_files{4, 1024};
};

}  // namespace headroom::data
