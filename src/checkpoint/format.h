#pragma once

#include <array>
#include <span>

#include "base/checksum.h"
#include "formats/json_file.h"
#include "io/names.h"
#include "optim/optimizer.h"

// What the writer and the reader of checkpoints must agree on.
namespace headroom::checkpoint::format {

using Slot = optim::Optimizer::Slot;

inline constexpr int kVersion = 2;
// Only a checkpoint with a base model needs version 2. The others stay readable by every release.
inline constexpr int kVersionWithoutBase = 1;
inline constexpr const char* kIndexFile = "checkpoint.json";
inline constexpr const char* kConfigFile = "config.yaml";
inline constexpr const char* kWeights = "weights";
inline constexpr const char* kAverage = "average";
inline constexpr std::array<std::pair<Slot, const char*>, 4> kSlots = {
    {{Slot::kMaster, kWeights},
     {Slot::kMomentum, "momentum"},
     {Slot::kVariance, "variance"},
     {Slot::kAverage, kAverage}}};

// An average that has not begun is not saved.
inline bool is_saved(const optim::Optimizer& optimizer, Slot slot) {
  return slot == Slot::kAverage ? optimizer.averaged > 0 : optimizer.has(slot);
}

inline std::string rank_file(int rank) { return fmt::format("rank-{}.safetensors", rank); }

template <class Element>
std::string checksum_text(std::span<const Element> values) {
  return fmt::format("{:016x}", checksum(values.data(), values.size_bytes()));
}

inline std::string checksum_of_file(const fs::path& path) {
  return checksum_text<char>(read_file(path, "a file of the checkpoint", kGiB));
}

// The checksum covers the index as compact JSON with sorted keys, without its "checksum" field.
inline std::string checksum_of_index(nlohmann::json index) {
  index.erase("checksum");
  return checksum_text<char>(index.dump());
}

// Writes the index, after adding the checksums of the folder's small files and of the index itself.
// All the small files must have been written already.
inline void write_index(const fs::path& folder, Json index) {
  for (const fs::path& path : io::list(folder)) {
    // An earlier try at this checkpoint may have left its index.
    if (path.extension() == ".safetensors" || path.filename().string().starts_with(kIndexFile))
      continue;
    index["files"][path.filename().string()] = checksum_of_file(path);
  }
  index["checksum"] = checksum_of_index(nlohmann::json::parse(to_text(index)));
  write_file(folder / kIndexFile, to_text(index) + "\n");
}

}  // namespace headroom::checkpoint::format
