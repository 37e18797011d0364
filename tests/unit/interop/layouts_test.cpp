// Models in the folders and files that training tools really leave.

#include "families/export_model.h"
#include "families/open_model.h"
#include "formats/safetensors.h"
#include "formats/torch_file.h"
#include "interop/comparison.h"
#include "interop/nemo/yaml.h"
#include "interop/tensor_view.h"
#include "io/names.h"
#include "tests/unit/interop/pickles.h"
#include "tests/unit/interop/small_model.h"

namespace headroom::test {
namespace {

using families::Toolkit;

class ModelLayouts : public testing::Test {
 protected:
  fs::path exported(const std::string& name, Toolkit toolkit, const Keys& keys) {
    original = save_small_model(folder / "original", keys);
    make_folder((folder / name).parent_path());
    families::export_model(original, toolkit, families::KeptHead::kAll, folder / name);
    return folder / name;
  }

  // Writes a Hugging Face folder's weights again, under other names. An empty name drops a tensor.
  void rename_tensors(const fs::path& model,
                      const std::function<std::string(const std::string&)>& rename) const {
    const formats::SafetensorsReader file(model / "model.safetensors");
    interop::TensorView renamed("renamed");
    for (const auto& [name, entry] : file.entries()) {
      if (!rename(name).empty()) renamed.add(rename(name), entry.shape, file.read(name));
    }
    formats::write_safetensors(renamed, folder / "renamed");
    fs::rename(folder / "renamed", model / "model.safetensors");
  }

  static std::string pickled(const nlohmann::json& value) {
    if (value.is_string()) return pickles::text(value);
    if (value.is_null()) return "N";
    if (value.is_boolean()) return value ? "\x88" : "\x89";
    if (value.is_number()) {
      const bool is_whole = value.is_number_integer();
      std::string bytes(is_whole ? 4 : 8, '\0');
      const auto bits =
          is_whole ? value.get<uint64_t>() : std::bit_cast<uint64_t>(value.get<double>());
      std::memcpy(bytes.data(), &bits, bytes.size());
      return is_whole ? "J" + bytes : "G" + std::string(bytes.rbegin(), bytes.rend());
    }
    std::string bytes = value.is_array() ? "](" : "}(";
    for (const auto& item : value.items())
      bytes += (value.is_array() ? "" : pickles::text(item.key())) + pickled(item.value());
    return bytes + (value.is_array() ? "e" : "u");
  }

  TempFolder folder;
  fs::path original;
};

TEST_F(ModelLayouts, WrappersInTheTensorsNamesAreTakenOut) {
  const fs::path model = exported("hf", Toolkit::kHuggingFace, {"model.head=ctc"});
  const auto expected = values_of(*families::open_model(model).weights);
  rename_tensors(model, [](std::string name) {
    return "module._orig_mod." + name.insert(name.find('.'), "._checkpoint_wrapped_module");
  });
  EXPECT_EQ(values_of(*families::open_model(model).weights), expected);
}

TEST_F(ModelLayouts, TheTrainersOutputFolderHasTheTokenizerAndItsCheckpointsTheWeights) {
  const fs::path model =
      exported("output/checkpoint-500", Toolkit::kHuggingFace, {"model.head=ctc"});
  fs::copy(model, folder / "whole");
  folder.write("output/checkpoint-90/config.json", "{}");
  for (const fs::path& file : io::list(model)) {
    if (file.filename() != "config.json" && file.extension() == ".json")
      fs::rename(file, folder / "output" / file.filename());
  }
  expect_same_model(model, folder / "whole");
  expect_same_model(folder / "output", folder / "whole");
}

TEST_F(ModelLayouts, ABareWav2Vec2EncoderIsAPretrainedModel) {
  const fs::path model =
      exported("hf", Toolkit::kHuggingFace,
               {"model.family=wav2vec2", "model.head=ctc", "tokenizer.kind=character",
                "features.kind=waveform", "features.mel_bins=1", "features.hop=1",
                "features.normalize=all_features", "model.wav2vec2.conv_channels=[4,4]",
                "model.wav2vec2.conv_taps=[4,3]", "model.wav2vec2.conv_strides=[2,2]",
                "model.wav2vec2.position_taps=4", "model.wav2vec2.position_groups=2"});
  auto expected = values_of(*families::open_model(model).weights);
  const std::string prefix = "wav2vec2.";
  rename_tensors(model, [&](const std::string& name) {
    return name.starts_with(prefix) ? name.substr(prefix.size()) : "";
  });
  edit(model / "config.json", "Wav2Vec2ForCTC", "Wav2Vec2Model");
  const interop::SavedModel bare = families::open_model(model);
  EXPECT_FALSE(bare.config.transcribes());
  EXPECT_NO_THROW(interop::require_matching_tensors(bare));
  std::erase_if(expected, [&](const auto& tensor) { return !tensor.first.starts_with(prefix); });
  EXPECT_THAT(values_of(*bare.weights), testing::IsSupersetOf(expected));
}

TEST_F(ModelLayouts, TdtsWeightsUnderRnntsConfigAreToldApart) {
  const fs::path model = exported("hf", Toolkit::kHuggingFace, {"model.head=tdt"});
  edit(model / "config.json", "\"parakeet_tdt\"", "\"parakeet_rnnt\"");
  EXPECT_THAT(refusal_of_model(model),
              testing::HasSubstr("5 rows beyond its vocabulary, as TDT has"));
}

TEST_F(ModelLayouts, AFolderStandsForItsOneNemoFile) {
  const fs::path model = exported("download/model.nemo", Toolkit::kNemo, {});
  expect_same_model(folder / "download", original);
  fs::copy_file(model, folder / "download/other.nemo");
  EXPECT_THAT(refusal_of_model(folder / "download"), testing::HasSubstr("2 .nemo files"));
}

TEST_F(ModelLayouts, ALightningCheckpointNeedsOnlyItsTokenizerBesideIt) {
  const io::Archive nemo(
      exported("model.nemo", Toolkit::kNemo, {"tokenizer.kind=bpe", "tokenizer.vocabulary=27"}),
      "");
  const auto member = [&](const char* name) { return nemo.open(*nemo.find(name)); };
  const formats::TorchFile weights(member("model_weights.ckpt"));
  const nlohmann::json config =
      interop::nemo::parse_yaml(member("model_config.yaml").contents(), "");
  const fs::path path = pickles::save_with_model(*weights.tensors(weights.root()),
                                                 {{"hyper_parameters", pickled({{"cfg", config}})}},
                                                 folder / "last.ckpt", "state_dict");
  EXPECT_THAT(refusal_of_model(path), testing::HasSubstr("Put tokenizer.model beside it"));
  folder.write("tokenizer.model", member("tokenizer.model").contents());
  expect_same_model(path, original);
}

TEST(NemoYaml, MergesAnchoredSections) {
  EXPECT_EQ(interop::nemo::parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}\n", "")["b"],
            (nlohmann::json{{"x", 3}, {"y", 2}}));
}

}  // namespace
}  // namespace headroom::test
