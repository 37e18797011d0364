#include "device/cpu/cpu_device.h"
#include "families/export_model.h"
#include "families/open_model.h"
#include "families/whisper/family.h"
#include "families/whisper/labels.h"
#include "formats/tensor_files.h"
#include "nn/model.h"
#include "tests/support/program/program.h"
#include "tests/support/shaken_weights.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// What headroom itself computes, with the fused graph that `eval` runs, for onnx_outputs.py.
class Expected {
 public:
  Expected(const fs::path& path, std::optional<nn::Chunking> chunking)
      : saved_(families::open_model(path)),
        model_(nn::build_model(saved_.config, saved_.front_end.mel_bins)),
        network_(model_->network(
            {.mode = {.chunking = chunking}, .search = nn::NetworkOptions::Search{}})),
        state_(*cpu_, model_->parameters, DType::kF32, false) {
    checkpoint::load_weights(*saved_.weights, model_->parameters, {state_});
    graph::Graph& graph = network_->graph();
    if (!saved_.config.has_decoder()) frames_ = graph.output(network_->search_input());
    if (!saved_.config.has_ctc()) states_ = graph.output(graph.result_of("decoder"));
    const nn::TransducerConfig& transducer = saved_.config.transducer;
    add("max_symbols", {static_cast<float>(transducer.max_symbols)}, 1);
    if (saved_.config.has_durations())
      add("durations", {transducer.durations.begin(), transducer.durations.end()}, 1);
  }

  void add_utterance(int index, double seconds) {
    const data::FrontEndConfig& config = saved_.front_end;
    data::FrontEndConfig plain = config;
    plain.normalize = data::FrontEndConfig::Normalization::kNone;
    std::vector<float> audio =
        random_utterance(static_cast<int>(seconds * config.sample_rate), 1, index).features;
    for (size_t n = 0; n < audio.size(); ++n)
      audio[n] *= 0.3F * std::sin(static_cast<float>(n) / 300) + 0.01F;
    data::Utterance utterance{.tokens = {1, 3, 3, 2, index},
                              .features = data::FrontEnd(config)(audio)};
    utterance.frames = static_cast<int>(utterance.features.size()) / config.mel_bins;

    const nn::MicroBatch batch{{&utterance}, {1}};
    const graph::Program program(network_->graph(), {});
    const graph::Layout layout(program, batch.shape(), {});
    graph::Arena arena(*cpu_);
    graph::Execution execution(state_, layout, arena);
    network_->feed(execution, batch, 1);
    execution.run();

    suffix_ = fmt::format(" {}", index);
    add("features", data::FrontEnd(plain)(audio), config.mel_bins);
    if (saved_.config.has_decoder()) return add_decoder(execution.value<float>(states_), utterance);
    add("frames", execution.value<float>(frames_), frames_.width());
    if (!states_) return;
    const nn::Decoded decoded = network_->decoded(execution).front();
    add_ids("tokens", utterance.tokens);
    add("predicted", execution.value<float>(states_), states_.width());
    add_ids("found", nn::ids_of(decoded.labels));
    add("score", {static_cast<float>(decoded.score)}, 1);
  }

  void write(const fs::path& path) const { formats::write_safetensors(tensors_, path); }

 private:
  void add(const std::string& name, std::vector<float> values, int width) {
    const int64_t rows = std::ssize(values) / width;
    tensors_.add(name + suffix_, {rows, width}, std::move(values));
  }
  void add_ids(const std::string& name, const std::vector<int32_t>& ids) {
    add(name, {ids.begin(), ids.end()}, 1);
  }

  void add_decoder(const std::vector<float>& states, const data::Utterance& utterance) {
    const auto& family = saved_.config.families.as<whisper::Family>();
    const int width = model_->width(), tokens = saved_.config.vocabulary;
    const std::vector<int32_t> ids =
        whisper::Labels(family.config, family.usage, tokens).sequence(utterance, false);
    const std::vector<float> table =
        saved_.weights->read("decoder.embed_tokens.weight", 0, int64_t{tokens} * width);
    std::vector<float> logits;
    for (auto state = states.begin(); logits.size() < ids.size() * tokens; state += width) {
      for (auto row = table.begin(); row != table.end(); row += width)
        logits.push_back(std::inner_product(row, row + width, state, 0.0F));
    }
    add_ids("tokens", ids);
    add("logits", logits, tokens);
  }

  std::unique_ptr<Device> cpu_ = open_cpu(1);
  interop::SavedModel saved_;
  std::unique_ptr<nn::Model> model_;
  std::unique_ptr<nn::Network> network_;
  graph::ModelState state_;
  graph::Tensor frames_, states_;
  std::string suffix_;
  interop::TensorView tensors_{"expected"};
};

class Onnx : public Program {
 protected:
  // Training gives it a tokenizer and a whole config.
  void make_model(const std::string& kind, const Words& keys = {}) {
    const SmallModel small = small_model(kind);
    folder.write("small.yaml", small.config);
    train(0, "run", small.overrides + keys + Words{"train.steps=1"});
    const interop::SavedModel saved = families::open_model(at("run"));
    make_folder(folder / "model");
    interop::write_model(
        saved.config, saved.front_end, *saved.tokenizer,
        shaken_weights(nn::build_model(saved.config, saved.front_end.mel_bins)->parameters),
        folder / "model");
  }

  Finished exported(const Words& flags = {}) const {
    return run(0, Words{"export", at("model"), "--format", "onnx", "--out", at("onnx")} + flags);
  }

  void expect_our_outputs(std::optional<nn::Chunking> chunking = {}) const {
    if (!fs::exists(ONNX_PYTHON))
      GTEST_SKIP() << "ONNX Runtime is missing; run launch/setup --onnx";
    Expected expected(at("model"), chunking);
    int index = 0;
    for (const double seconds : {1.93, 1.5, 0.87, 0.31, 0.045})
      expected.add_utterance(index++, seconds);
    expected.write(folder / "expected.safetensors");
    const Finished checked = execute({ONNX_PYTHON, source_folder() / "tests/peers/onnx_outputs.py",
                                      at("onnx"), at("expected.safetensors")});
    EXPECT_EQ(checked.status, 0) << checked.log;
    fmt::print("{}", checked.out);
  }
};

struct OnnxCase {
  const char *name, *model;
  Words keys, flags;
  const char* message;
  std::optional<nn::Chunking> chunking;
};

class OnnxRuntime : public Onnx, public testing::WithParamInterface<OnnxCase> {};

TEST_P(OnnxRuntime, GivesHeadroomsOutputs) {
  make_model(GetParam().model, GetParam().keys);
  const Finished finished = exported(GetParam().flags);
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(finished.log, HasSubstr(GetParam().message));
  expect_our_outputs(GetParam().chunking);
}

std::vector<OnnxCase> onnx_cases() {
  const Words ctc = {"model.head=ctc"}, rnnt = {"model.head=rnnt"}, tdt = {"model.head=tdt"};
  const Words at_16_khz = {"features.sample_rate=16000", "features.window=400", "features.hop=160",
                           "features.fft_size=512"};
  const Words greedy = rnnt + Words{"model.transducer.max_symbols=1"};
  return {
      {"conformer_ctc",
       "conformer",
       ctc,
       {},
       "--nemo-ctc-model=model.onnx --high-freq=0 --tokens=tokens.txt --sample-rate=8000 "
       "--feat-dim=24"},
      {"conformer_tdt",
       "conformer",
       tdt + Words{"model.transducer.predictor_layers=2", "model.encoder.subsampling_factor=8"},
       {},
       "--joiner=joiner.onnx"},
      {"conformer_tdt_with_a_gap",
       "conformer",
       tdt + Words{"model.transducer.durations=[0,1,4]"},
       {},
       "durations has a gap"},
      {"dense_conformer_rnnt",
       "conformer",
       rnnt + Words{"model.encoder.subsampling=striding", "features.normalize=all_features",
                    "model.encoder.attention_context=[5,2]"},
       {},
       "--joiner="},
      {"conformer_with_global_tokens",
       "conformer",
       ctc + Words{"model.encoder.attention=rel_pos_local_attn",
                   "model.encoder.attention_context=[3,3]", "model.encoder.global_tokens=2"},
       {},
       "--nemo-ctc-model="},
      {"conformer_stateless",
       "conformer",
       greedy + Words{"model.transducer.predictor=stateless", "model.transducer.context=1"},
       {},
       "features.kind: log_mel -> fbank"},
      {"quartznet_ctc", "quartznet", {}, {}, "--nemo-ctc-model="},
      {"quartznet_tdt", "quartznet", tdt, {}, "--joiner="},
      {"zipformer_ctc", "zipformer", ctc, {}, "--zipformer-ctc-model="},
      {"zipformer_rnnt",
       "zipformer",
       greedy + Words{"model.transducer.context=3"},
       {},
       "--joiner="},
      {"zipformer_with_many_symbols",
       "zipformer",
       rnnt + Words{"model.transducer.max_symbols=3"},
       {},
       "gives each frame 3 times"},
      {"zipformer_tdt",
       "zipformer",
       tdt + Words{"model.transducer.predictor=lstm", "loss.pruning.range=0"},
       {},
       "this is plain ONNX"},
      {"wav2vec2_ctc", "wav2vec2", {"features.sample_rate=16000"}, {}, "--omnilingual-asr-model="},
      {"large_wav2vec2_ctc",
       "wav2vec2",
       {"model.wav2vec2.conv_norm=layer", "model.wav2vec2.norm_first=true",
        "model.wav2vec2.conv_biases=true"},
       {},
       "features.sample_rate: 8000 -> 16000"},
      {"wav2vec2_rnnt",
       "wav2vec2",
       rnnt + Words{"model.transducer.predictor_width=8", "model.transducer.joint_width=8"},
       {},
       "this is plain ONNX"},
      {"whisper", "whisper", {}, {}, "--whisper-language=en"},
      {"streaming_zipformer_rnnt",
       "causal_zipformer",
       greedy,
       {},
       "chunks of 160 ms that see 320 ms",
       nn::Chunking{8, 16}},
      {"streaming_zipformer_ctc",
       "causal_zipformer",
       ctc + Words{"model.zipformer.taps=[5,1,9]"},
       {"--chunk-ms", "80", "--left-context-ms", "240"},
       "--zipformer2-ctc-model=",
       nn::Chunking{4, 12}},
      {"masked_zipformer", "causal_zipformer", ctc, {"--offline"}, "--zipformer-ctc-model="},
      {"unmasked_zipformer",
       "causal_zipformer",
       ctc,
       {"--chunk-ms=-1"},
       "--zipformer-ctc-model=",
       nn::Chunking{}},
      {"streaming_conformer_rnnt",
       "causal_conformer",
       rnnt + at_16_khz,
       {},
       "--joiner=",
       nn::Chunking{4, 8}},
      {"streaming_conformer_ctc",
       "causal_conformer",
       ctc + at_16_khz + Words{"model.encoder.subsampling=striding"},
       {"--chunk-ms", "40"},
       "--nemo-ctc-model=",
       nn::Chunking{1, 5}},
      {"streaming_conformer_tdt",
       "causal_conformer",
       tdt + Words{"model.encoder.attention_context=[0,2]"},
       {},
       "it cannot stream TDT",
       nn::Chunking{3, 0}},
      {"masked_conformer", "causal_conformer", ctc, {"--offline"}, "--nemo-ctc-model="}};
}

INSTANTIATE_TEST_SUITE_P(All, OnnxRuntime, testing::ValuesIn(onnx_cases()),
                         [](const auto& each) { return each.param.name; });

TEST_F(Onnx, PutsTheWeightsOfALargeModelInAFileOfTheirOwn) {
  make_model("conformer", {"model.head=tdt"});
  families::export_model(at("model"), families::Toolkit::kOnnx, families::KeptHead::kAll,
                         at("onnx"), checkpoint::Weights::kAverage, {.most_bytes = 1000});
  EXPECT_GT(fs::file_size(folder / "onnx/encoder.onnx.data"), 50'000);
  expect_our_outputs();
}

TEST_F(Onnx, ListsTheBlankWhereEachLayoutHasIt) {
  make_model("causal_zipformer");
  ASSERT_EQ(exported().status, 0);
  EXPECT_THAT(contents_of(folder / "onnx/tokens.txt"),
              AllOf(testing::StartsWith("<blk> 0\n"), HasSubstr("\n▁ ")));
  for (const char* name : {"run", "model", "onnx"}) fs::remove_all(folder / name);
  make_model("conformer");
  EXPECT_THAT(exported().log, HasSubstr("--head ctc gives the other"));
  EXPECT_THAT(contents_of(folder / "onnx/tokens.txt"),
              testing::EndsWith(fmt::format("\n<blk> {}\n",
                                            families::open_model(at("model")).config.vocabulary)));
}

TEST_F(Onnx, RefusesWhatTheModelCannotDoAndLeavesNothing) {
  make_model("conformer");
  const auto expect_refused = [&](const Words& flags, const char* message) {
    const Finished finished = exported(flags);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.log, HasSubstr(message));
    EXPECT_FALSE(fs::exists(folder / "onnx"));
  };
  expect_refused({"--chunk-ms", "320"}, "this model is not causal");
  expect_refused({"--max-symbols", "1"}, "is for the stateless predictor");
  for (const char* name : {"run", "model"}) fs::remove_all(folder / name);
  make_model("pretraining");
  expect_refused({}, "only pre-trained");
}

}  // namespace
}  // namespace headroom::test
