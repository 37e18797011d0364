#pragma once

#include "comm/placement.h"
#include "data/prepare/prepare.h"
#include "infer/evaluator.h"
#include "interop/saved_model.h"
#include "plan/config.h"
#include "run/card_check.h"
#include "run/shared_model.h"

namespace headroom::infer {

// The keys of `eval` and `transcribe`.
struct InferenceConfig {
  enum class Head { kAuto, kTransducer, kCtc };

  comm::PlacementConfig placement;
  plan::MemoryConfig memory;
  data::OnBad on_bad = data::OnBad::kStop;
  data::SourceOptions source_options;
  Head head = Head::kAuto;
  int beam = 1;
  bool stops_loops = true;
  std::string language;
  checkpoint::Weights weights = checkpoint::Weights::kAverage;
  nn::AttentionConfig attention;  // With a context, it replaces the model's own.

  std::vector<std::string> skipped_passes;

  void declare(Schema& schema);
};

// A saved model on a device. Constructing it is collective. Rank 0 decodes, within
// shared.on_leader.
struct Inference {
  Inference(const comm::World& world, const fs::path& path, const InferenceConfig& config,
            bool losses, const run::CardCheck& check);

  interop::SavedModel saved;
  comm::Placement placement;
  std::unique_ptr<const nn::Model> model;
  Evaluator::Options options;
  std::shared_ptr<const nn::Network> network;
  run::SharedModel shared;
  run::Recovery recovery;
  Evaluator evaluator;
};

}  // namespace headroom::infer
