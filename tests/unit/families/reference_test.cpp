#include "data/audio/audio.h"
#include "device/cpu/cpu_device.h"
#include "families/open_model.h"
#include "families/wav2vec2/family.h"
#include "formats/json_file.h"
#include "infer/evaluator.h"
#include "interop/saved_model.h"
#include "selftest/trial.h"
#include "tests/support/files.h"
#include "tests/unit/data/read_audio.h"

namespace headroom {
namespace {

// Transformers' results in float64, for checkpoints with random weights.
class ReferenceModel : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_FIXTURES();
    folder = test::fixtures_folder() / "reference/models" / GetParam();
    saved = families::open_model(folder / "checkpoint");
    model = nn::build_model(saved.config, saved.front_end.mel_bins);
    expected = Json::parse(test::contents_of(folder / "expected.json"));
    const data::FrontEnd front_end(saved.front_end);
    for (const Json& entry : expected["utterances"]) {
      data::Utterance& utterance = utterances.emplace_back();
      utterance.tokens = saved.tokenizer->encode(entry["text"].get<std::string>());
      std::vector<int32_t> ids = utterance.tokens;
      for (int32_t& id : ids) id += is_wav2vec2() ? 1 : 0;
      EXPECT_EQ(Json(ids), entry["token_ids"]);
      utterance.features = front_end(data::read_audio(
          folder.parent_path() / entry["audio_filepath"].get<std::string>(), 16000));
      utterance.frames = static_cast<int>(utterance.features.size()) / model->mel_bins;
    }
    batch.group_sizes = {static_cast<int>(utterances.size())};
    for (const data::Utterance& utterance : utterances) batch.utterances.push_back(&utterance);
  }

  // There the blank is the first output, and here the last.
  bool is_wav2vec2() const { return GetParam().starts_with("wav2vec2"); }
  static void put_last_first(std::vector<double>& values, int64_t period, int64_t width) {
    for (auto start = values.begin(); start != values.end(); start += period)
      std::rotate(start, start + period - width, start + period);
  }

  // The expected activations, and the scopes that compute them.
  std::map<std::string, std::string> activations() const {
    std::map<std::string, std::string> scopes = {
        {"subsampling", "encoder.subsampling"},
        {"layer0.feed_forward1", "encoder.layers.0.feed_forward1"},
        {"layer0.attention", "encoder.layers.0.self_attn"},
        {"layer0.convolution", "encoder.layers.0.conv"},
        {"layer0", "encoder.layers.0"},
        {"encoder", "encoder.layers.1"}};
    if (is_wav2vec2()) {
      scopes = {{"feature_encoder", "wav2vec2.feature_extractor"},
                {"feature_projection", "wav2vec2.feature_projection"},
                {"position", "wav2vec2.encoder.pos_conv_embed"},
                {"layer0", "wav2vec2.encoder.layers.0"},
                {"encoder", saved.config.families.as<wav2vec2::Family>().config.norm_first
                                ? "wav2vec2.encoder"
                                : "wav2vec2.encoder.layers.1"}};
    }
    if (saved.config.has_ctc()) scopes["logits"] = "ctc_head";
    if (saved.config.has_transducer())
      scopes.insert(
          {{"encoder_projection", "encoder_projector"}, {"predictor_projection", "decoder"}});
    return scopes;
  }

  // The pass fuse_bias moves the last bias of a Conformer module into the residual sum.
  void add_left_bias(const graph::ModelState& state, const std::string& scope,
                     std::vector<double>& values) const {
    for (const graph::NamedTensor& tensor : model->parameters.parameters()) {
      for (const char* layer : {".linear2.bias", ".o_proj.bias", ".pointwise_conv2.bias"}) {
        if (tensor.name != scope + layer) continue;
        const auto bias =
            device->read<double>(state.weights(tensor.offset), DType::kF32, tensor.size);
        for (size_t i = 0; i < values.size(); ++i) values[i] += bias[i % bias.size()];
      }
    }
  }

  std::unique_ptr<graph::ModelState> load(DType type) const {
    auto state = std::make_unique<graph::ModelState>(*device, model->parameters, type, true);
    checkpoint::load_weights(*saved.weights, model->parameters, {*state});
    return state;
  }

  void expect_tensor(const std::vector<double>& found, const std::vector<std::string>& names) {
    const formats::SafetensorsReader file(folder / "expected.safetensors");
    std::vector<double> wanted;
    for (const std::string& name : names) {
      for (const float value : file.read(name)) wanted.push_back(value);
    }
    const double error = selftest::relative_error(found, wanted, 1);
    EXPECT_LE(error, 1e-3) << names.front();
    worst = std::max(worst, error);
  }

  // Runs the batch in fp32, and calls `look(execution)`.
  template <class Look>
  void run(const nn::Network& network, const Look& look) const {
    const graph::Program program(network.graph(), {.backward = true});
    const graph::Layout layout(program, batch.shape(), {});
    const auto state = load(DType::kF32);
    graph::Arena arena(*device);
    graph::Execution execution(*state, layout, arena);
    network.feed(execution, batch, 1);
    execution.run();
    look(execution);
  }

  static std::vector<std::string> of_all_utterances(const std::string& name) {
    return {"utterance.0." + name, "utterance.1." + name, "utterance.2." + name,
            "utterance.3." + name};
  }

  fs::path folder;
  std::unique_ptr<Device> device = open_cpu(1);
  interop::SavedModel saved;
  std::unique_ptr<nn::Model> model;
  Json expected;
  std::vector<data::Utterance> utterances;
  nn::MicroBatch batch;
  double worst = 0;
};

TEST_P(ReferenceModel, ActivationsAndGradientsMatch) {
  std::vector<double> features;
  for (const data::Utterance& u : utterances)
    features.insert(features.end(), u.features.begin(), u.features.end());
  expect_tensor(features, of_all_utterances("features"));

  const std::map<std::string, std::string> scopes = activations();
  const auto network = model->network({});
  for (const auto& scope : scopes)
    network->graph().output(network->graph().result_of(scope.second));
  run(*network, [&](const graph::Execution& execution) {
    for (const auto& scope : scopes) {
      std::vector<double> values = execution.value(network->graph().result_of(scope.second));
      add_left_bias(execution.state(), scope.second, values);
      if (is_wav2vec2() && scope.first == "logits")
        put_last_first(values, saved.config.vocabulary + 1, 1);
      expect_tensor(values, of_all_utterances(scope.first));
    }
    for (const graph::NamedTensor& tensor : model->parameters.parameters()) {
      auto gradient = device->read<double>(execution.state().gradients(tensor.offset), DType::kF32,
                                           tensor.size);
      std::vector<std::string> names = {"grad." + tensor.name};
      if (const size_t at = names[0].find("qkv_proj"); at != std::string::npos) {
        names.resize(3, names[0]);
        for (int part = 0; part < 3; ++part) names[part].replace(at, 3, 1, "qkv"[part]);
      }
      if (tensor.name == "wav2vec2.masked_spec_embed") continue;  // These models have none.
      if (tensor.name.starts_with("lm_head."))
        put_last_first(gradient, tensor.size, tensor.size / tensor.shape.front());
      if (const size_t at = names[0].find("conv.weight_"); at != std::string::npos) {
        names[0].replace(at, std::string::npos,
                         names[0].back() == 'g' ? "conv.parametrizations.weight.original0"
                                                : "conv.parametrizations.weight.original1");
      }
      if (tensor.name == "decoder.embedding.weight") {
        // The blank's row is frozen here, and not in Transformers.
        const std::vector<float> theirs =
            formats::SafetensorsReader(folder / "expected.safetensors").read(names[0]);
        std::copy(theirs.end() - tensor.shape[1], theirs.end(), gradient.end() - tensor.shape[1]);
      }
      expect_tensor(gradient, names);
    }
  });
  fmt::print("the largest error is {:.1e}\n", worst);
}

TEST_P(ReferenceModel, LossesAndGreedyTranscriptsMatch) {
  for (const DType type : {DType::kF32, DType::kBf16}) {
    const auto state = load(type);
    run::Recovery recovery(*device, {kMiB, kGiB}, {});
    infer::Evaluator evaluator(*model, *saved.tokenizer, *state, recovery, {}, {});
    const std::vector<infer::Transcript> transcripts = evaluator.transcribe(utterances);
    for (size_t i = 0; i < transcripts.size(); ++i) {
      const Json& entry = expected["utterances"][i];
      EXPECT_EQ(transcripts[i].hypothesis, entry["greedy_text"].get<std::string>())
          << name_of(type);
      EXPECT_NEAR(transcripts[i].loss.value_or(0) / entry["loss"].get<double>(), 1,
                  type == DType::kF32 ? 1e-4 : 3e-2);
    }
  }
}

TEST_P(ReferenceModel, TrainingLossMatches) {
  const auto network = model->network({.mode = {.frozen_statistics = false}});
  double sum = 0;
  run(*network, [&](const graph::Execution& execution) {
    for (const nn::UtteranceLoss& each : network->losses(execution, batch)) sum += each.loss;
  });
  EXPECT_NEAR(sum / expected["train_loss_valid_frames"].get<double>(), 1, 1e-4);
}

std::string name_of_variant(const testing::TestParamInfo<std::string>& info) {
  return info.param.substr(info.param.find('-') + 1);
}

INSTANTIATE_TEST_SUITE_P(Parakeet, ReferenceModel,
                         testing::Values("parakeet-ctc", "parakeet-rnnt", "parakeet-tdt"),
                         name_of_variant);
INSTANTIATE_TEST_SUITE_P(Wav2Vec2, ReferenceModel,
                         testing::Values("wav2vec2-base", "wav2vec2-large"), name_of_variant);

}  // namespace
}  // namespace headroom
