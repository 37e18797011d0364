#pragma once

#include <bit>
#include <functional>
#include <map>

#include "base/error.h"
#include "device/cpu/cpu_device.h"
#include "interop/saved_model.h"
#include "nn/model.h"

// For programs that show a peer's script what one pass of a model computes.
namespace headroom::test {

using Results = std::map<std::string, std::vector<float>>;
using Kept = std::map<std::string, graph::Tensor>;

inline graph::Tensor keep(graph::Graph& graph, int id) {
  return graph.output({&graph, id, graph.tensors()[id].shape});
}

inline void write(const Results& results, const fs::path& path) {
  formats::SafetensorsWriter::Listing listing;
  for (const auto& [name, values] : results) listing.push_back({name, {std::ssize(values)}});
  formats::SafetensorsWriter file(path, listing, {});
  for (const auto& entry : results) file.append(entry.second);
  file.finish({});
}

// A saved model, and utterances that make one group. They must outlive it.
struct Pass {
  Pass(const interop::SavedModel& saved, const nn::ModelConfig& config,
       const std::vector<data::Utterance>& utterances)
      : model(nn::build_model(config, saved.front_end.mel_bins)),
        batch{.group_sizes = {static_cast<int>(utterances.size())}} {
    checkpoint::load_weights(*saved.weights, model->parameters, {state});
    for (const data::Utterance& utterance : utterances) batch.utterances.push_back(&utterance);
  }

  void run(const nn::Network& network, bool backward, int64_t step, RandomKey step_key,
           const std::function<void(const graph::Execution&)>& read) const {
    const graph::Program program(network.graph(), {backward});
    const graph::Layout layout(program, batch.shape(), {});
    graph::Arena arena(*device);
    graph::Execution execution(state, layout, arena);
    network.feed(execution, batch, step);
    execution.run(step_key);
    read(execution);
  }

  // The kept tensors, the `losses`, and each parameter's gradient.
  Results train(const nn::Network& network, const Kept& kept, int64_t step = 1,
                RandomKey step_key = {}) const {
    Results results;
    run(network, true, step, step_key, [&](const graph::Execution& execution) {
      for (const auto& [name, tensor] : kept) {
        results[name] = execution.value<float>(tensor);
        if (tensor.shape.is_real()) continue;
        for (float& value : results[name])
          value = static_cast<float>(std::bit_cast<int32_t>(value));
      }
      for (const nn::UtteranceLoss& each : network.losses(execution, batch))
        results["losses"].push_back(static_cast<float>(each.loss));
    });
    for (const graph::NamedTensor& tensor : model->parameters.parameters()) {
      results[tensor.name] =
          device->read<float>(state.gradients(tensor.offset), DType::kF32, tensor.size);
    }
    return results;
  }

  std::unique_ptr<nn::Model> model;
  nn::MicroBatch batch;
  std::unique_ptr<Device> device = open_cpu(1);
  graph::ModelState state{*device, model->parameters, DType::kF32, true};
};

}  // namespace headroom::test
