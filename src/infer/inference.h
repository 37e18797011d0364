#pragma once

#include "comm/placement.h"
#include "data/prepare/prepare.h"
#include "infer/evaluator.h"
#include "infer/guide/guide.h"
#include "interop/saved_model.h"
#include "plan/config.h"
#include "run/card_check.h"
#include "run/shared_model.h"

namespace headroom::infer {

// The keys of the commands that decode.
struct InferenceConfig {
  enum class Head { kAuto, kTransducer, kCtc };

  comm::PlacementConfig placement;
  plan::MemoryConfig memory;
  data::OnBad on_bad = data::OnBad::kStop;
  data::SourceOptions source_options;
  Head head = Head::kAuto;
  int beam = 0;
  nn::ChunkRequest chunks{.chunk_name = "decode.chunk_ms", .left_name = "decode.left_context_ms"};
  GuideConfig guide;
  bool stops_loops = true;
  std::string language;
  checkpoint::Weights weights = checkpoint::Weights::kAverage;
  nn::AttentionConfig attention;  // With a context, it replaces the model's own.

  std::vector<std::string> skipped_passes;

  void declare(Schema& schema);
};

// A saved model on a device. Constructing it is collective.
struct Inference {
  struct Purpose {
    bool losses = false;
    bool on_all_ranks = false;  // Each rank takes a copy of the model, if it has room for one.
    int best_labels = 0;   // As Evaluator::Options'. It makes the CTC head the one that decodes.
    bool is_live = false;  // It will decode one stream as it arrives.
  };
  Inference(const comm::World& world, const fs::path& path, const InferenceConfig& config,
            const Purpose& purpose, const run::CardCheck& check);

  // The number of ranks that decode, from rank 0 on. Any others only lend it weights.
  int workers() const { return is_sharded ? 1 : world_.size(); }
  // Collective. Runs `work` on those ranks.
  void on_workers(const std::function<void()>& work) const;

  bool takes_language(std::string_view language) const;
  // Of the model and the settings. It reads all the weights.
  uint64_t fingerprint(const Settings& settings) const;

  interop::SavedModel saved;
  data::FrontEnd front_end;
  comm::Placement placement;
  std::unique_ptr<const nn::Model> model;
  std::unique_ptr<DeviceGuide> guide;  // Optional.
  bool is_sharded;
  Evaluator::Options options;
  std::shared_ptr<const nn::Network> network;
  run::SharedModel shared;
  run::Recovery recovery;
  Evaluator evaluator;

 private:
  comm::World world_;
};

}  // namespace headroom::infer
