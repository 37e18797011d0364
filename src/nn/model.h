#pragma once

#include <memory>

#include "nn/network.h"

namespace headroom::nn {

// What a family builds a model from.
struct ModelSpec {
  ModelConfig config;
  int mel_bins;
  graph::ParameterSet::IsFrozen is_frozen;  // Empty where nothing is frozen.
};

// A model's tensors, without their values, and the networks that can be made of them. It owns its
// losses, its metrics and its search, so the trainer needs to know nothing of them.
class Model {
 public:
  virtual ~Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // Builds a network, and runs the fusion passes on its graph. The model must outlive the network.
  std::unique_ptr<Network> network(const NetworkOptions& options) const;

  // The encoder's width, on which Noam's learning-rate schedule depends.
  virtual int width() const = 0;
  // The names of UtteranceLoss::metrics, as the run's records have them.
  virtual std::vector<std::string> metric_names() const { return {}; }

  // The modules after the encoder. With another vocabulary, they must learn in full.
  virtual std::vector<std::string> head_modules() const { return {}; }

  const ModelConfig config;
  const int mel_bins;
  graph::ParameterSet parameters;
  Adapters adapters;

 protected:
  explicit Model(const ModelSpec& spec)
      : config(spec.config),
        mel_bins(spec.mel_bins),
        parameters(spec.is_frozen, static_cast<bool>(config.lora)),
        adapters(config.lora, config.family().traits().adapted) {}

  // The root for layers that may get adapters. Those of a head do not, since searches and losses
  // read their weights directly.
  Module adaptable_root() { return Module(parameters, &adapters); }

 private:
  // Builds the graph from plain ops, with nothing fused.
  virtual std::unique_ptr<Network> build_network(const NetworkOptions& options) const = 0;
};

// Asks the config's family for the model.
std::unique_ptr<Model> build_model(const ModelConfig& config, int mel_bins,
                                   graph::ParameterSet::IsFrozen is_frozen = {});

// Declares the key that fills NetworkOptions::skipped_passes.
void declare_skipped_passes(Schema& schema, std::vector<std::string>& names);

}  // namespace headroom::nn
