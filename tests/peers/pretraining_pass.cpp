// pretraining_pass FOLDER: one pass of pre-training over FOLDER/audio.safetensors, as one group,
// with the model in FOLDER. Writes its random draws, losses and gradients to
// FOLDER/pass.safetensors, for wav2vec2.py.

#include "families/open_model.h"
#include "families/wav2vec2/family.h"
#include "tests/peers/pass.h"

namespace headroom::test {
namespace {

Kept keep_draws(graph::Graph& graph) {
  Kept draws;
  for (const graph::Node& node : graph.nodes()) {
    if (node.kind == "Gumbel noise") draws["scores"] = keep(graph, node.inputs.front().tensor);
    if (node.kind == "Gumbel noise" || node.kind == "time spans" || node.kind == "negatives")
      draws[node.kind] = keep(graph, node.outputs.front());
  }
  return draws;
}

std::vector<data::Utterance> read_utterances(const fs::path& path) {
  const formats::SafetensorsReader audio(path);
  std::vector<data::Utterance> utterances;
  for (const auto& [name, entry] : audio.entries()) {
    utterances.push_back({.features = audio.read(name),
                          .frames = static_cast<int>(entry.size),
                          .key = RandomKey{}.derive(utterances.size())});
  }
  return utterances;
}

Results run_pass(const fs::path& folder) {
  const interop::SavedModel saved = families::open_model(folder);
  const std::vector<data::Utterance> utterances = read_utterances(folder / "audio.safetensors");
  nn::ModelConfig config = saved.config;
  // Transformers has neither of these two.
  dynamic_cast<wav2vec2::Family&>(config.families.chosen()).contrastive = {.feature_penalty = 0,
                                                                           .extractor_gradient = 1};
  const Pass pass(saved, config, utterances);
  const auto network = pass.model->network({.mode = {.training = true}});
  return pass.train(*network, keep_draws(network->graph()));
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  if (argc != 2) headroom::refuse("give one folder.");
  const std::filesystem::path folder = argv[1];
  headroom::test::write(headroom::test::run_pass(folder), folder / "pass.safetensors");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
