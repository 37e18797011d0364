// encoder_pass MODEL FOLDER BLOCK: writes that block's output for each of the features in
// FOLDER/batch.safetensors to FOLDER/pass.safetensors, for interchange.py.

#include "families/open_model.h"
#include "tests/peers/pass.h"

namespace headroom::test {
namespace {

void run_encoder(const fs::path& path, const fs::path& folder, const std::string& block) {
  const interop::SavedModel saved = families::open_model(path);
  const formats::SafetensorsReader batch(folder / "batch.safetensors");
  std::vector<data::Utterance> utterances(batch.entries().size());
  for (size_t i = 0; i < utterances.size(); ++i) {
    utterances[i].features = batch.read(fmt::format("features {}", i));
    utterances[i].frames =
        static_cast<int>(utterances[i].features.size()) / saved.front_end.mel_bins;
  }
  const Pass pass(saved, saved.config, utterances);
  const auto network = pass.model->network({.losses = false, .search = {{}}});
  const graph::Tensor encoded = network->graph().output(network->graph().result_of(block));
  pass.run(*network, false, 1, {}, [&](const graph::Execution& execution) {
    write({{"encoded", execution.value<float>(encoded)}}, folder / "pass.safetensors");
  });
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  if (argc != 4) headroom::refuse("give a model, a folder and a block.");
  headroom::test::run_encoder(argv[1], argv[2], argv[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
