#pragma once

#include "checkpoint/checkpoint.h"

namespace headroom::checkpoint {

// The training state, which must outlive a writer.
struct Contents {
  const data::Tokenizer& tokenizer;
  const optim::Partition& partition;
  int seat;
  const graph::ModelState& state;
  const optim::Optimizer& optimizer;

  const FrozenShare& frozen;
};

// Writes one rank's part of a checkpoint: its slices of the flat buffers and, on rank 0, the index,
// config and tokenizer.
class Writer {
 public:
  Writer(int rank, int ranks, const Contents& contents, Settings config, Progress progress);

  // Copies the slices to host memory. write() then touches no device, and may run on any thread
  // while training goes on.
  void copy_to(const Memory& copy);
  // Makes the folder if no other rank has. The files are on the disk when it returns.
  void write(const fs::path& folder) const;

 private:
  // Where a chunk's values are: at `host` if that is set, and otherwise at `device`.
  struct Place {
    Pointer device;
    const float* host = nullptr;
  };

  std::span<const float> values_of(size_t entry, std::vector<float>& buffer) const;
  void write_slices(const fs::path& folder) const;
  void write_small_files(const fs::path& folder) const;

  int rank_, ranks_;
  Contents contents_;
  Settings config_;
  Progress progress_;
  int64_t updates_, averaged_;
  optim::LossScale loss_scale_;
  formats::SafetensorsWriter::Listing listing_;
  std::vector<Place> places_;
};

}  // namespace headroom::checkpoint
