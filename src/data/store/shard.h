#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/features/front_end.h"
#include "data/store/hdf5_file.h"
#include "io/files.h"
#include "io/reader.h"

// A shard is one HDF5 file of a store. docs/data.md describes its datasets.
namespace headroom::data {

// The length of the audio as it was recorded, before any resampling.
struct AudioLength {
  uint32_t samples = 0;
  uint32_t sample_rate = 0;

  double seconds() const { return static_cast<double>(samples) / sample_rate; }
};

struct StoredUtterance {
  std::string id, text;
  AudioLength length;
  std::vector<float> values;  // Features [frames, mel_bins], or the samples.
  std::string language;
};

// The per-utterance data of a shard that is read in full when a store is opened.
struct ShardIndex {
  std::vector<AudioLength> lengths;
  std::vector<uint64_t> checksums;

  uint64_t checksum() const;
};

// Gathers a shard in memory, since HDF5 must know an array's size to store it in one piece.
class ShardBuilder {
 public:
  ShardBuilder(const std::optional<FrontEndConfig>& front_end, int64_t expected_bytes);

  void add(const StoredUtterance& utterance);
  const ShardIndex& index() const { return index_; }
  int64_t bytes() const;

  // Writes the shard durably, and begins the next.
  void write(const fs::path& path);

 private:
  void write_once(const fs::path& path) const;

  std::optional<FrontEndConfig> front_end_;
  size_t width_;
  ShardIndex index_;
  std::vector<float> values_;
  std::string ids_, texts_, languages_;
  std::vector<int64_t> offsets_{0}, id_offsets_{0}, text_offsets_{0}, language_offsets_{0};
  std::vector<uint64_t> language_checksums_;
};

// The positions of a shard's arrays in its file. With them, a shard can be read without HDF5, and
// so without its lock or its caches.
struct ShardLayout {
  // Items of unequal size, end to end: item i is rows [offsets[i], offsets[i + 1]).
  struct Ragged {
    Hdf5File::Extent rows, offsets;
    int64_t row_bytes = 1;
  };

  // `mel_bins` is nullopt for a shard of waveforms.
  ShardLayout(fs::path shard, std::optional<int> mel_bins);

  fs::path path;
  int64_t utterances = 0;
  Ragged values, ids, texts;
  Hdf5File::Extent lengths, checksums;
  // A shard has these only if one of its utterances has a language. Languages have checksums of
  // their own, so that a corpus keeps its fingerprint whether or not its store has them.
  Ragged languages;
  Hdf5File::Extent language_checksums;

  bool has_languages() const { return language_checksums.bytes > 0; }
  // Set by open_shard(): the checksum of the index, and the file's ShardReader::stamp() at the time
  // when that checksum was verified.
  std::optional<uint64_t> index_checksum;
  uint64_t stamp = 0;
};

// An open shard. Its reads refuse corrupt data, and a file that has changed since open_shard().
// Thread-safe.
class ShardReader {
 public:
  explicit ShardReader(ShardLayout layout);
  ShardReader(const ShardReader&) = delete;
  ShardReader& operator=(const ShardReader&) = delete;

  // Asks the kernel to prefetch an item's values, and does not wait for them.
  void expect(int64_t item) const;

  // A hash of the file's metadata, which changes when the file is replaced or written to.
  uint64_t stamp() const;
  ShardIndex index() const;
  std::string id(int64_t item) const;
  std::string text(int64_t item) const;
  using Visit = std::function<void(std::string_view)>;
  void for_each_text(const Visit& visit) const { for_each_item(layout_.texts, visit); }
  void for_each_language(const Visit& visit) const;

  // Verifies the checksum.
  void read(int64_t item, StoredUtterance& into) const;
  // Reads up to `count` rows of an item's values, from row `first`. A partial read cannot be
  // verified by the checksum.
  std::vector<float> rows(int64_t item, int64_t first, int64_t count) const;

 private:
  void require_same_shard() const;
  void for_each_item(const ShardLayout::Ragged& array, const Visit& visit) const;
  uint64_t read_checksum(Hdf5File::Extent array, int64_t item) const;
  void read_bytes(Hdf5File::Extent array, int64_t offset, int64_t bytes, void* into) const;
  template <class Container>
  Container read_whole(Hdf5File::Extent array) const;
  template <class Container>
  void read_item(const ShardLayout::Ragged& array, int64_t item, Container& into, int64_t first = 0,
                 int64_t count = INT64_MAX) const;

  ShardLayout layout_;
  io::Reader file_;
  mutable std::atomic<uint64_t> checked_stamp_;
};

struct CheckedShard {
  ShardLayout layout;
  ShardIndex index;
};

// Refuses a shard whose index does not have the checksum that its catalog lists.
CheckedShard open_shard(const fs::path& path, std::optional<int> mel_bins, uint64_t checksum);

// Opens the shard as open_shard() does, and then verifies and visits every utterance.
void read_shard(const fs::path& path, std::optional<int> mel_bins, uint64_t checksum,
                const std::function<void(const StoredUtterance&)>& visit);

}  // namespace headroom::data
