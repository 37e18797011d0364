// zipformer_pass MODEL FOLDER STEP [key=value...]: one pass over FOLDER/batch.safetensors, as one
// group, and the searches. STEP 0 has none of training's noise. Writes the random draws, the
// results and the gradients to FOLDER/pass.safetensors, for zipformer.py.

#include "families/open_model.h"
#include "tests/peers/pass.h"
#include "train/setup/config.h"

namespace headroom::test {
namespace {

// The uniform numbers behind each op's choices, by its kind and in the graph's order. As in
// icefall, all first views come before the second ones.
void note_draws(const graph::Graph& graph, const std::vector<data::Utterance>& utterances,
                RandomKey step_key, Results& results) {
  std::vector<RandomKey> keys;
  for (int view = 0; view < graph.views(); ++view) {
    for (const data::Utterance& utterance : utterances)
      keys.push_back(nn::key_of_view(utterance, view));
  }
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const graph::Node& node = graph.nodes()[index];
    for (const int draw : {0, 1})
      results[fmt::format("chance {} {}", draw, node.kind)].push_back(
          step_key.derive(node.site).uniform(draw));
    if (node.kind != "draw") continue;
    for (const RandomKey& key : keys) {
      const kernels::Dropout::Mask mask = kernels::Dropout{&key, node.site}.mask(0, 0);
      for (int column = 0; column < graph.tensors()[node.outputs.front()].shape.width; ++column)
        results[fmt::format("draw {:05}", index)].push_back(mask.key.uniform(column));
    }
  }
}

Kept keep_results(graph::Graph& graph) {
  Kept kept = {{"encoded", graph.output(graph.result_of("encoder"))}};
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const graph::Node& node = graph.nodes()[index];
    if (node.kind == "compact positions")
      kept[fmt::format("positions {:05}", index)] = keep(graph, node.outputs.front());
    if (node.kind == "SpecAugment") kept["masked"] = keep(graph, node.outputs.front());
    if (node.kind.ends_with(" loss")) kept[node.kind] = keep(graph, node.outputs.front());
    if (node.kind == "simple transducer loss") kept["starts"] = keep(graph, node.outputs.back());
  }
  return kept;
}

void search(Pass& pass, int unknown, Results& results) {
  for (const int beam : {1, 4}) {
    const auto network =
        pass.model->network({.losses = false, .search = {{.beam = beam, .unknown = unknown}}});
    pass.run(*network, false, 1, {}, [&](const graph::Execution& execution) {
      std::vector<float>& labels = results[fmt::format("beam {}", beam)];
      for (const nn::Decoded& each : network->decoded(execution)) {
        for (const int32_t id : nn::ids_of(each.labels)) labels.push_back(static_cast<float>(id));
        labels.push_back(-1);
      }
    });
  }
}

void run_pass(const fs::path& path, const fs::path& folder, int64_t step,
              const std::vector<std::string>& overrides) {
  const interop::SavedModel saved = families::open_model(path);
  const train::Config config = train::Recipe("", overrides).config_for(saved);
  const formats::SafetensorsReader batch(folder / "batch.safetensors");
  std::vector<data::Utterance> utterances(batch.entries().size() / 2);
  for (size_t i = 0; i < utterances.size(); ++i) {
    data::Utterance& utterance = utterances[i];
    utterance.features = batch.read(fmt::format("features {}", i));
    utterance.frames = static_cast<int>(utterance.features.size()) / config.features.mel_bins;
    for (const float id : batch.read(fmt::format("tokens {}", i)))
      utterance.tokens.push_back(static_cast<int32_t>(id));
    utterance.key = RandomKey{}.derive(step).derive(i);
  }

  Pass pass(saved, config.model, utterances);
  nn::NetworkOptions options = config.training_options();
  if (step == 0) options.mode = {};
  const auto network = pass.model->network(options);
  const RandomKey step_key = root_key(step, RandomPurpose::kStep);
  Results results = pass.train(*network, keep_results(network->graph()), step, step_key);
  note_draws(network->graph(), utterances, step_key, results);
  if (config.model.has_transducer()) search(pass, saved.tokenizer->unknown_id(), results);
  write(results, folder / "pass.safetensors");
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  if (argc < 4) headroom::refuse("give a model, a folder and a step.");
  headroom::test::run_pass(argv[1], argv[2], std::stoll(argv[3]), {argv + 4, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
