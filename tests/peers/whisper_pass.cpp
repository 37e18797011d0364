// whisper_pass FOLDER SMOOTHING: one training pass over FOLDER/utterances.safetensors, with the
// model in FOLDER. Writes the losses and gradients to FOLDER/pass.safetensors, for whisper.py.
#include "families/open_model.h"
#include "tests/peers/pass.h"

namespace headroom::test {
namespace {

// The file has `audio.N` and `tokens.N` for each utterance N.
std::vector<data::Utterance> read_utterances(const fs::path& path,
                                             const data::FrontEndConfig& features) {
  const formats::SafetensorsReader file(path);
  std::vector<data::Utterance> utterances(file.entries().size() / 2);
  for (size_t i = 0; i < utterances.size(); ++i) {
    data::Utterance& utterance = utterances[i];
    utterance.features = data::FrontEnd(features)(file.read(fmt::format("audio.{}", i)));
    utterance.frames = static_cast<int>(utterance.features.size()) / features.mel_bins;
    utterance.language = "de";
    for (const float token : file.read(fmt::format("tokens.{}", i)))
      utterance.tokens.push_back(static_cast<int32_t>(token));
  }
  return utterances;
}

Results run_pass(const fs::path& folder, double smoothing) {
  const interop::SavedModel saved = families::open_model(folder);
  const auto utterances = read_utterances(folder / "utterances.safetensors", saved.front_end);
  const Pass pass(saved, saved.config, utterances);
  nn::NetworkOptions options{.mode = {.training = true}};
  options.loss.label_smoothing = smoothing;
  return pass.train(*pass.model->network(options), {});
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  if (argc != 3) headroom::refuse("give one folder, and the label smoothing.");
  const std::filesystem::path folder = argv[1];
  headroom::test::write(headroom::test::run_pass(folder, std::stod(argv[2])),
                        folder / "pass.safetensors");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
