#include "base/process.h"
#include "families/export_model.h"
#include "families/open_model.h"
#include "families/quartznet/family.h"
#include "io/archive_writer.h"
#include "tests/unit/interop/small_model.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const Keys kQuartzNet = {"model.family=quartznet",           "model.head=ctc",
                         "tokenizer.kind=character",         "model.quartznet.channels=[4,4,6,6,8]",
                         "model.quartznet.taps=[3,3,5,7,1]", "model.quartznet.copies=2",
                         "model.quartznet.units=2"};

class Nemo : public testing::Test {
 protected:
  // Exports a small model, and unpacks the archive.
  void save(const Keys& keys = {}) {
    for (const fs::path& path : {original, archive, unpacked}) fs::remove_all(path);
    families::export_model(save_small_model(original, keys), families::Toolkit::kNemo,
                           families::KeptHead::kAll, archive);
    make_folder(unpacked);
    ASSERT_EQ(run_program({"tar", "xf", archive, "-C", unpacked}).status, 0);
  }

  std::string refusal_with(const std::string& before, const std::string& after) const {
    const std::string whole = contents_of(config);
    edit(config, before, after);
    const std::string message = refusal_of_model(unpacked);
    write_file(config, whole);
    return message;
  }

  TempFolder folder;
  fs::path original = folder / "original", archive = folder / "a model.nemo",
           unpacked = folder / "unpacked", config = unpacked / "model_config.yaml";
};

TEST_F(Nemo, EveryKindOfModelComesBackAsItWas) {
  const std::vector<Keys> kinds = {
      {},
      kQuartzNet,
      {"model.family=quartznet", "model.quartznet.channels=[4,4,4,6,6]",
       "model.quartznet.taps=[3,3,3,5,1]", "model.quartznet.copies=1"},
      {"model.head=ctc", "tokenizer.kind=character", "model.encoder.subsampling=striding",
       "model.encoder.subsampling_factor=4", "features.normalize=none"},
      {"model.head=rnnt", "tokenizer.kind=unigram", "model.dropout.joint=0",
       "model.encoder.conv_norm=layer", "model.transducer.predictor_layers=2",
       "model.transducer.max_symbols=3"},
      {"model.head=tdt", "model.transducer.durations=[0,1,4]", "model.transducer.joint_width=5",
       "model.encoder.biases=false", "model.encoder.conv_biases=false",
       "model.encoder.scale_input=false"},
      {"model.encoder.attention_context=[-1,-1]"},
      {"model.encoder.attention_context=[5,-1]"},
      {"model.encoder.attention=chunked_limited", "model.encoder.attention_context=[6,2]"},
      {"model.encoder.attention=rel_pos_local_attn", "model.encoder.attention_context=[4,4]",
       "model.encoder.global_tokens=2"},
      {"model.encoder.attention=chunked_limited", "model.encoder.attention_context=[6,2,6,1,6,0]",
       "model.encoder.causal_subsampling=true", "model.encoder.causal_conv=true",
       "features.normalize=none"},
      {"model.head=hybrid_rnnt", "tokenizer.kind=character", "features.sample_rate=22050",
       "features.window=441", "features.hop=221", "features.preemphasis=0"}};
  for (const Keys& keys : kinds) {
    SCOPED_TRACE(testing::PrintToString(keys));
    save(keys);
    expect_same_model(archive, original);
  }
}

TEST_F(Nemo, ReadsArchivesAsPeopleRepackThem) {
  save();
  expect_same_model(unpacked, original);
  ASSERT_EQ(
      run_program({"tar", "czf", folder / "old.nemo", "-C", folder.path(), "unpacked"}).status, 0);
  expect_same_model(folder / "old.nemo", original);
}

TEST_F(Nemo, ReadsTheConfigsOfOldHydra) {
  save({"model.head=ctc", "tokenizer.kind=character"});
  edit(config, "_target_:", "cls:");
  edit(config, "  d_model: 8", "  params: {d_model: 8}");
  expect_same_model(unpacked, original);
}

TEST_F(Nemo, LabelsHaveNoUnknownPiece) {
  save({"model.head=ctc", "tokenizer.kind=character"});
  edit(config, "\\U00002047", "a");
  const interop::SavedModel model = families::open_model(unpacked);
  model.tokenizer->save(folder / "tokenizer");
  const auto tokenizer = data::load_tokenizer(folder / "tokenizer");
  EXPECT_EQ(tokenizer->size(), model.config.vocabulary);
  EXPECT_THAT(tokenizer->encode("aZ b"), testing::ElementsAre(0, 1, 4));
  EXPECT_EQ(tokenizer->decode(std::vector{0, 1, 4, tokenizer->size()}), "a b");
  EXPECT_THAT(refusal_with("- \"a\"", "- \"aa\""), HasSubstr("`aa` is not one character"));
}

TEST_F(Nemo, MembersAreNeverWrittenUnderTheirNames) {
  save();
  io::ArchiveWriter tar(unpacked / "odd.nemo", io::ArchiveWriter::Format::kTar);
  tar.add("../climbed", "text");
  tar.add((folder / "absolute").string(), "text");
  for (const char* name : {"model_config.yaml", "tokenizer.model", "model_weights.ckpt"})
    tar.add_file(unpacked / name);
  tar.finish();
  ASSERT_EQ(run_program({"gzip", unpacked / "odd.nemo"}).status, 0);
  expect_same_model(unpacked / "odd.nemo.gz", original);
  for (const fs::path& path : {folder / "climbed", folder / "absolute", fs::path("../climbed")})
    EXPECT_FALSE(fs::exists(path)) << path;

  fs::rename(unpacked / "tokenizer.model", folder / "outside.model");
  EXPECT_THAT(refusal_with("nemo:tokenizer.model", "nemo:../outside.model"),
              HasSubstr("unpacked/outside.model"));
}

TEST_F(Nemo, RefusesToTrainWithoutARegulariserUnlessTold) {
  save();
  edit(config, "\nencoder:\n",
       "\ninterctc: {loss_weights: [0.3]}\nencoder:\n  stochastic_depth_drop_prob: 0.2\n");
  expect_same_model(unpacked, original);
  const interop::TrainingNotes notes = families::open_model(unpacked).notes;
  EXPECT_THAT(refusal_of([&] { notes.review(false, {"loss_weights"}); }),
              AllOf(HasSubstr("encoder.stochastic_depth_drop_prob is 0.2"),
                    HasSubstr("model.init_without=[stochastic_depth_drop_prob, loss_weights]")));
  EXPECT_NO_THROW(notes.review(false, {"loss_weights", "stochastic_depth_drop_prob"}));
}

TEST_F(Nemo, RefusesOptionsThatAreNotImplementedByName) {
  save();
  const auto with = [&](const std::string& section, const std::string& line) {
    return refusal_with("\n" + section + ":\n", "\n" + section + ":\n  " + line + "\n");
  };
  EXPECT_THAT(with("encoder", "reduction: pooling\n  reduction_factor: 2"),
              HasSubstr("encoder.reduction_factor is"));
  EXPECT_THAT(refusal_with("conv_context_size: null", "conv_context_size: [1, 7]"),
              HasSubstr("encoder.conv_context_size"));
  EXPECT_THAT(with("encoder", "new_idea: 3"), HasSubstr("the option encoder.new_idea"));
  EXPECT_THAT(with("preprocessor", "highfreq: 7600"), HasSubstr("preprocessor.highfreq is 7600"));
  EXPECT_THAT(with("preprocessor", "mel_norm: null"), HasSubstr("preprocessor.mel_norm is null"));
  EXPECT_THAT(with("decoder", "normalization_mode: layer"),
              HasSubstr("decoder.normalization_mode"));
  EXPECT_THAT(refusal_with("\njoint:", "\nadapters: {first: {dim: 4}}\njoint:"),
              HasSubstr("the option adapters"));
  EXPECT_THAT(refusal_with("\"rel_pos\"", "abs_pos"),
              HasSubstr("self_attention_model is \"abs_pos\""));
  EXPECT_THAT(refusal_with("\"dw_striding\"", "vggnet"),
              AllOf(HasSubstr("encoder.subsampling"), HasSubstr("vggnet")));
  EXPECT_THAT(refusal_with("loss_name: \"tdt\"", "loss_name: multiblank_rnnt"),
              HasSubstr("loss.loss_name"));
  EXPECT_THAT(refusal_with("type: \"bpe\"", "type: agg"), HasSubstr("tokenizer.type is \"agg\""));
  EXPECT_THAT(refusal_with("EncDecHybridRNNTCTCBPEModel", "EncDecMultiTaskModel"),
              HasSubstr("EncDecMultiTaskModel"));
  EXPECT_THAT(refusal_with("d_model: 8", "d_model: ${width}"),
              HasSubstr("encoder.d_model is \"${width}\""));
  EXPECT_THAT(refusal_with("d_model: 8", "d_model: [8"), HasSubstr("not valid YAML"));
  EXPECT_THAT(refusal_with("\njoint:", "\nloop: &loop [*loop]\njoint:"), HasSubstr("aliases"));
}

TEST_F(Nemo, TellsQuartzNetFromItsRelatives) {
  save(kQuartzNet);
  EXPECT_EQ(families::open_model(archive).config.families.as<quartznet::Family>().config.copies, 2);
  EXPECT_THAT(refusal_with("separable: true", "separable: false"),
              HasSubstr("encoder.jasper[0].separable is false"));
  EXPECT_THAT(refusal_with("residual: true", "residual: true\n      se: true"),
              HasSubstr("encoder.jasper[1].se is true"));
  EXPECT_THAT(refusal_with("residual: true", "residual: false"),
              HasSubstr("encoder.jasper[1].residual"));
}

TEST_F(Nemo, RefusesWeightsThatDoNotMatchTheConfig) {
  save();
  EXPECT_THAT(refusal_with("n_layers: 2", "n_layers: 3"),
              AllOf(HasSubstr("encoder.layers.2."), HasSubstr("is missing")));
  EXPECT_THAT(refusal_with("n_layers: 2", "n_layers: 1"),
              AllOf(HasSubstr("encoder.layers.1."), HasSubstr("is left over")));
  EXPECT_THAT(refusal_with("conv_kernel_size: 9", "conv_kernel_size: 5"),
              HasSubstr("is [8, 1, 9], not [8, 1, 5]"));
  EXPECT_THAT(refusal_with("window_size: 0.025", "window_size: 0.02"),
              HasSubstr("featurizer.window is not what"));
}

TEST_F(Nemo, RefusesFilesThatAreTruncatedOrForeign) {
  save();
  ASSERT_EQ(run_program({"gzip", "-k", archive}).status, 0);
  for (const fs::path& path : {archive, fs::path(archive.string() + ".gz")}) {
    const std::string whole = contents_of(path);
    for (const size_t size : {size_t{0}, size_t{512}, whole.size() / 2, whole.size() / 2048 * 1024})
      EXPECT_THAT(refusal_of_model(folder.write("cut.nemo", whole.substr(0, size))),
                  HasSubstr("truncated"))
          << size;
  }
  EXPECT_THAT(refusal_of_model(folder.write("page.nemo", "<html>404</html>")), HasSubstr("no tar"));
  EXPECT_THAT(
      refusal_of_model(folder.write("lfs.nemo", "version https://git-lfs.github.com/spec/v1\n")),
      HasSubstr("git lfs pull"));
  EXPECT_THAT(refusal_of_model(unpacked / "model_weights.ckpt"),
              HasSubstr("only a part of a model"));
  ASSERT_EQ(run_program({"tar", "cf", folder / "other.tar", "-C", original, "."}).status, 0);
  EXPECT_THAT(refusal_of_model(folder / "other.tar"), HasSubstr("has no model_config.yaml"));
}

}  // namespace
}  // namespace headroom::test
