#pragma once

#include <optional>
#include <set>

#include "cluster/config.h"
#include "comm/placement.h"
#include "data/augment/config.h"
#include "data/prepare/prepare.h"
#include "data/text/tokenizer.h"
#include "families/all.h"
#include "infer/scoring/score_config.h"
#include "interop/saved_model.h"
#include "nn/augment_config.h"
#include "nn/model.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"
#include "plan/config.h"
#include "plan/links.h"
#include "train/setup/drill_config.h"

namespace headroom::train {

// Every key of a recipe.
struct Config {
  fs::path init;
  std::vector<std::string> init_without;
  enum class InitDropout { kOwn, kUsual } init_dropout = InitDropout::kOwn;
  nn::ModelConfig model = families::default_config();
  data::FrontEndConfig features;
  data::TokenizerConfig tokenizer;
  std::vector<fs::path> train_data, valid_data;
  std::vector<double> weights;  // None, or one for each of train_data.
  std::string language;
  double crop_seconds = 0;
  Switch features_on_device = Switch::kAuto;
  data::OnBad on_bad = data::OnBad::kStop;
  data::SourceOptions source_options;
  double batch_seconds = 600;
  int groups = 0;
  int64_t steps = 0;
  double epochs = 0;
  int64_t seed = 1;
  int64_t stop_after = 0;
  double divergence_factor = 5;
  int64_t verify_every_steps = 100;
  Switch freeze_statistics = Switch::kAuto;
  std::vector<std::string> skipped_passes;
  nn::LossConfig loss;
  nn::AugmentConfig augment;
  data::AugmentationConfig augmentation;
  optim::OptimizerConfig optimizer;
  optim::Schedule schedule;
  comm::PlacementConfig placement;
  cluster::ClusterConfig cluster;
  plan::Links links;
  plan::MemoryConfig memory;
  int64_t validate_every_steps = 1000;
  scoring::ScoreConfig score;
  int64_t checkpoint_every_steps = 0;
  double checkpoint_every_minutes = 30;
  int keep_checkpoints = 3;
  bool log_batches = false;
  DrillConfig drills;
  std::set<std::string> given;  // The keys that the user has set.

  void declare(Schema& schema);

  // The front end whose features the training stores hold, or nothing if they must hold waveforms.
  std::optional<data::FrontEndConfig> stored_front_end() const;
  // Uses these defaults for the keys features.fbank.* that the user has left out.
  void default_fbank_to(const data::FbankConfig& defaults);
  // Uses Kaldi's defaults for them, if the sources hold Kaldi's features and there is no
  // model.init.
  void default_fbank_for(const std::vector<fs::path>& sources);
  // How data.train and data.valid are read, and how noise is.
  data::SourceOptions speech_source_options() const;
  data::SourceOptions noise_source_options() const;
  // Whether the device, and not the loader, makes the features of a corpus of waveforms.
  bool device_makes_features(DeviceKind device) const;
  bool frozen_statistics() const;
  bool is_frozen(const std::string& tensor) const;
  // Whether model.init, once it is applied, leaves the output layer to be learned anew.
  bool learns_output_layer() const;
  // The groups of a step, or 0 where there are no batch statistics to share.
  int group_count(int ranks) const;
  // The vocabulary size to plan with, where there is no data to learn a tokenizer from.
  int assumed_vocabulary() const;
  nn::NetworkOptions training_options() const;
};

// A config file and its overrides, as the user gave them.
class Recipe {
 public:
  // `file` may be empty. Refuses a key or a value that is wrong.
  Recipe(const fs::path& file, const std::vector<std::string>& overrides);

  const Config& config() const { return config_; }
  // Whether the command sets this key, and not only the file.
  bool overrides(std::string_view key) const;
  // The config with the architecture and the front end of a saved model. The model's dropout rates,
  // masking and attention mask are only defaults.
  Config config_for(const interop::SavedModel& saved) const;

  // The same for model.init, if there is one.
  Config settled() const { return settled_for(config_.train_data); }
  Config settled_for(const std::vector<fs::path>& sources) const;  // In place of data.train.

 private:
  Settings settings_;
  size_t from_file_ = 0;  // How many of the settings, from the first on, came from the file.
  Config config_;
};

}  // namespace headroom::train
