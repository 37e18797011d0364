#pragma once

#include "checkpoint/weights.h"
#include "data/text/tokenizer.h"
#include "formats/settings.h"

// A checkpoint is a folder, complete or absent; docs/formats.md describes it.
namespace headroom::checkpoint {

// The history of a run's loss, which is used to detect divergence. A level is the highest healthy
// loss in a window of steps, or 0 if there is none yet.
struct Health {
  int64_t healthy_step = 0;  // The latest step whose weights then gave a healthy loss.
  // Rises by 1 for each loss that is far too high, and halves for a healthy loss.
  int suspicion = 0;
  double lowest_level = 0, highest_level = 0, window_level = 0;
  int window_steps = 0;
};

struct Progress {
  int64_t step = 0;
  double skipped_seconds = 0;
  uint64_t data_fingerprint = 0;
  Health health;
  std::optional<uint64_t> init_fingerprint;  // The checksum of the weights in model.init.
  // That of the run's base model, which holds the tensors that the checkpoint lacks.
  std::optional<uint64_t> base_fingerprint;
};

// Thrown for a checkpoint from a newer version of headroom. That checkpoint is not damaged, so
// callers must not fall back to an older one.
class NewerFormat : public Error {
 public:
  explicit NewerFormat(const std::string& message) : Error(ExitStatus::kRefused, message) {}
};

// Which weights to read from a checkpoint that holds an average too.
enum class Weights { kAverage, kLatest };

// Reads a checkpoint. Tensors are indexed by name, so any number of ranks can load them, with any
// memory strategy.
class Checkpoint final : public formats::TensorSource {
 public:
  static bool is_at(const fs::path& folder);
  // One of several ranks that divide the files between them, so that each file is opened about
  // once.
  struct Share {
    int rank, ranks;
  };

  // Refuses a checkpoint whose index, config or tokenizer is damaged, or that lacks a rank's file.
  // It checks and can read only the files of its share, and keeps them open.
  explicit Checkpoint(fs::path folder, Weights weights = Weights::kLatest, Share share = {0, 1});

  const Progress& progress() const { return progress_; }
  // The number of steps in the average that read() returns; 0 if it returns the latest weights.
  int64_t averaged_steps() const { return weights_ == Weights::kAverage ? averaged_ : 0; }
  const Settings& config() const;
  std::unique_ptr<data::Tokenizer> tokenizer() const { return data::load_tokenizer(folder_); }

  const fs::path& folder() const { return folder_; }
  std::string origin() const override { return folder_.string(); }
  std::map<std::string, formats::Dimensions> shapes() const override { return shapes_; }
  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const override;

  std::vector<float> read_slot(const std::string& slot, const std::string& name, int64_t first,
                               int64_t count) const;

  // A stored part of one slot of a tensor.
  struct Chunk {
    std::string slot, name;
    int64_t first, count;
    size_t file;
    std::string entry;
  };

  // The chunks that fall to this share, in the order in which they are stored.
  std::span<const Chunk> own_chunks() const { return own_chunks_; }
  // Refuses a chunk whose checksum is wrong.
  std::vector<float> read(const Chunk& chunk) const;
  // This share's term of a sum over all shares, which is 0 if the chunks of the weights cover each
  // tensor exactly once.
  uint64_t mismatch() const;
  [[noreturn]] void refuse_damaged(std::string_view cause) const;

  // Sets the optimizer's counts of updates and of averaged steps, and the loss scale.
  void restore_counters(optim::Optimizer& optimizer, bool with_average) const;
  // An open file would keep its disk space after the checkpoint has been removed.
  void close_files();

 private:
  void open_files(int count);

  fs::path folder_;
  Weights weights_;
  Share share_;
  mutable std::optional<Settings> config_;
  Progress progress_;
  int64_t updates_ = 0, averaged_ = 0;
  double loss_scale_ = 0;  // 0 unless it was trained in fp16.
  int64_t calm_steps_ = 0;
  std::map<std::string, formats::Dimensions> shapes_;
  std::vector<formats::SafetensorsReader> files_;
  std::vector<Chunk> chunks_;
  std::span<const Chunk> own_chunks_;
  // Indices into `chunks_`, by "SLOT/NAME" and then by the chunk's first element.
  std::map<std::string, std::map<int64_t, size_t>> places_;
};

}  // namespace headroom::checkpoint
