#pragma once

#include "checkpoint/weights.h"
#include "data/text/tokenizer.h"
#include "formats/settings.h"

// A checkpoint is a folder, complete or absent; docs/formats.md describes it.
namespace headroom::checkpoint {

// What a run knows of its losses so far, to tell whether it diverges. A level is the highest
// healthy loss in a window of steps, or 0 for none.
struct Health {
  int64_t healthy_step = 0;  // The newest whose weights have gone on to give healthy losses.
  int suspicion = 0;         // It rises with each loss that is far too high.
  double lowest_level = 0, highest_level = 0, window_level = 0;
  int window_steps = 0;
};

struct Progress {
  int64_t step = 0;
  double skipped_seconds = 0;
  uint64_t data_fingerprint = 0;
  Health health;
  std::optional<uint64_t> init_fingerprint;  // Of the weights in model.init.
};

// Such a checkpoint is not damaged, so nothing may fall back from it.
class NewerFormat : public Error {
 public:
  explicit NewerFormat(const std::string& message) : Error(ExitStatus::kRefused, message) {}
};

// Which weights to read from a checkpoint that holds an average too.
enum class Weights { kAverage, kLatest };

// Its tensors are indexed by name, so any number of ranks can load it, with any memory strategy.
class Checkpoint final : public formats::TensorSource {
 public:
  static bool is_at(const fs::path& folder);
  // Refuses one whose small files are damaged, or whose ranks' files are not all there.
  explicit Checkpoint(fs::path folder, Weights weights = Weights::kLatest);

  const Progress& progress() const { return progress_; }
  // The steps whose mean read() gives; 0 if it gives the latest weights.
  int64_t averaged_steps() const { return weights_ == Weights::kAverage ? averaged_ : 0; }
  Settings config() const;
  std::unique_ptr<data::Tokenizer> tokenizer() const { return data::load_tokenizer(folder_); }

  std::string origin() const override { return folder_.string(); }
  std::map<std::string, formats::Dimensions> shapes() const override { return shapes_; }
  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const override;

  // Checks one of so many shares of the chunks against their checksums.
  void verify(int share, int shares) const;

  // Sets the optimizer's moments, its count of updates and the loss scale.
  void load_optimizer(const graph::ParameterSet& parameters, const graph::ModelState& state,
                      optim::Optimizer& optimizer, bool with_average) const;

 private:
  struct Stored {
    size_t file;
    std::string entry;
  };
  std::vector<float> read_chunk(const Stored& stored) const;
  std::vector<float> read_slot(const std::string& slot, const std::string& name, int64_t first,
                               int64_t count) const;

  fs::path folder_;
  Weights weights_;
  Progress progress_;
  int64_t updates_ = 0, averaged_ = 0;
  double loss_scale_ = 0;  // 0 unless it was trained in fp16.
  int64_t calm_steps_ = 0;
  std::map<std::string, formats::Dimensions> shapes_;
  std::vector<formats::SafetensorsReader> files_;
  std::map<std::string, std::map<int64_t, Stored>>
      chunks_;  // By slot and name, then first element.
};

}  // namespace headroom::checkpoint
