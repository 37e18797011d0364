#include "families/export_model.h"
#include "families/open_model.h"
#include "formats/tensor_files.h"
#include "interop/comparison.h"
#include "interop/tensor_view.h"
#include "interop/vocabulary.h"
#include "tests/unit/interop/pickles.h"
#include "tests/unit/interop/small_model.h"

namespace headroom::test {
namespace {

using interop::TensorView;
using interop::Vocabulary;
using testing::AllOf;
using testing::HasSubstr;

class Icefall : public testing::Test {
 protected:
  void save(const Keys& more = {}) {
    Keys keys = {"model.family=zipformer", "model.head=hybrid_rnnt",  "features.kind=fbank",
                 "features.mel_bins=80",   "features.normalize=none", "tokenizer.kind=unigram",
                 "tokenizer.vocabulary=30"};
    for (const std::string key :
         {"predictor=stateless", "predictor_width=8", "activation=tanh", "max_symbols=1"})
      keys.push_back("model.transducer." + key);
    for (const std::string key :
         {"factors=[1,4]", "layers=[1,2]", "widths=[8,12]", "unmasked_widths=[8,12]",
          "feed_forward=[8,16]", "heads=[1,2]", "taps=[5,3]", "key_width=6", "value_width=3",
          "encoding_width=10", "front_channels=[2,3,4]"})
      keys.push_back("model.zipformer." + key);
    keys.insert(keys.end(), more.begin(), more.end());
    original = save_small_model(folder / "original", keys);

    Vocabulary vocabulary = interop::vocabulary_of(*families::open_model(original).tokenizer);
    vocabulary.pieces.insert(vocabulary.pieces.begin(),
                             {"<blk>", 0, Vocabulary::Type::kUserDefined});
    vocabulary.sentence_piece_file.clear();
    lang = fmt::format("data/lang_bpe_{}", vocabulary.pieces.size());
    make_folder(folder / lang);
    make_folder(folder / "zipformer/exp");
    folder.write(lang / "bpe.model", interop::to_sentence_piece(vocabulary));
    for (size_t id = 0; id < vocabulary.pieces.size(); ++id)
      tokens += fmt::format("{} {}\n", vocabulary.pieces[id].text, id);
    tokens += fmt::format("#0 {}\n", vocabulary.pieces.size());
  }

  // With the blank first, scalars without a shape, and the tensors that icefall leaves unused.
  fs::path as_icefall(const pickles::Entries& options = {},
                      const std::function<void(TensorView&)>& change = {}) const {
    const interop::SavedModel model = families::open_model(original);
    TensorView theirs("theirs");
    for (const auto& [name, shape] : model.weights->shapes()) {
      std::vector<float> values = model.weights->read(name, 0, formats::element_count(shape));
      if (shape.front() == model.config.vocabulary + 1 && !name.starts_with("encoder"))
        std::rotate(values.begin(), values.end() - std::ssize(values) / shape.front(),
                    values.end());
      if (name.ends_with(".norm.bias"))
        theirs.add(name.substr(0, name.rfind("norm.")) + "bypass_scale", shape, values);
      theirs.add(name, name.ends_with("log_scale") ? formats::Dimensions{} : shape, values);
    }
    if (change) change(theirs);
    return pickles::save_with_model(theirs, options, folder / "zipformer/exp/epoch-1.pt");
  }

  TempFolder folder;
  fs::path original, lang;
  std::string tokens;
};

TEST_F(Icefall, ReadsTheArchitectureFromTheTensors) {
  save();
  expect_same_model(as_icefall(), original);
}

TEST_F(Icefall, ReadsAModelWithOnlyCtc) {
  save({"model.head=ctc"});
  expect_same_model(as_icefall(), original);
}

TEST_F(Icefall, TakesTheOptionsOfACheckpointFromTraining) {
  save({"model.head=rnnt", "model.transducer.context=1", "features.mel_bins=40",
        "model.zipformer.position_width=2", "model.zipformer.unmasked_widths=[8,8]"});
  EXPECT_THAT(refusal_of_model(as_icefall()), HasSubstr("features.mel_bins"));
  const fs::path file = as_icefall({{"feature_dim", pickles::number(40)},
                                    {"pos_head_dim", pickles::text("2,2")},
                                    {"encoder_unmasked_dim", pickles::text("8, 8")}});
  expect_same_model(file, original);
}

TEST_F(Icefall, TakesTheSampleRateAndTheTokensFromAFileBesideIt) {
  save({"features.sample_rate=8000", "features.window=200", "features.hop=80",
        "features.fft_size=256"});
  fs::rename(folder / lang, folder / "zipformer/pieces");
  EXPECT_THAT(refusal_of_model(as_icefall()), HasSubstr("Put the model's bpe.model or tokens.txt"));
  folder.write("zipformer/exp/headroom.yaml",
               "features: {sample_rate: 8000}\ntokenizer: {path: ../pieces}\n");
  expect_same_model(as_icefall(), original);
  folder.write("zipformer/exp/headroom.yaml", "features:\n  samplerate: 8000\n");
  EXPECT_THAT(refusal_of_model(as_icefall()),
              AllOf(HasSubstr("headroom.yaml:2"), HasSubstr("features.sample_rate")));
}

TEST_F(Icefall, DecodesWithOnlyAListOfTokensHoweverItWasSaved) {
  save();
  const auto expected = families::open_model(original).tokenizer;
  std::string from_windows = "\uFEFF";
  for (const char byte : tokens)
    from_windows += byte == '\n' ? "\r\n\r\n" : byte == ' ' ? "\t" : std::string{byte};
  for (const std::string& list : {tokens, from_windows}) {
    folder.write("zipformer/exp/tokens.txt", list);
    const auto found = families::open_model(as_icefall()).tokenizer;
    EXPECT_EQ(found->unknown_id(), expected->unknown_id());
    EXPECT_EQ(found->decode(expected->encode("the other fox")), "the other fox");
    EXPECT_EQ(expected->decode(found->encode("the other fox")), "the other fox");
  }
}

TEST_F(Icefall, TakesTheListOfTokensWhereTheBpeModelHasOnlySomeOfThem) {
  save();
  const fs::path other =
      save_small_model(folder / "other", {"tokenizer.kind=bpe", "tokenizer.vocabulary=27"});
  fs::copy_file(other / "tokenizer.model", folder / lang / "bpe.model",
                fs::copy_options::overwrite_existing);
  folder.write(lang / "tokens.txt", tokens);
  EXPECT_TRUE(data::same_pieces(*families::open_model(as_icefall()).tokenizer,
                                *families::open_model(original).tokenizer));
}

TEST_F(Icefall, RefusesTokensThatAreNotTheModels) {
  save();
  const fs::path file = as_icefall();
  const auto refusal = [&](const std::string& list) {
    folder.write("zipformer/exp/tokens.txt", list);
    return refusal_of_model(file);
  };
  const std::string after_first = tokens.substr(tokens.find('\n') + 1);
  EXPECT_THAT(refusal(after_first), HasSubstr("belong together"));
  EXPECT_THAT(refusal("<blk>\n" + after_first), HasSubstr("tokens.txt:1: this line is not"));
  EXPECT_THAT(refusal("<pad> 0\n" + after_first), HasSubstr("start with <blk>"));
  EXPECT_THAT(refusal("<blk> 0\n" + tokens), HasSubstr("tokens.txt:2: this token is listed twice"));
  EXPECT_THAT(refusal("\xA3 0\n" + after_first),
              HasSubstr("tokens.txt:1: this symbol is not UTF-8"));
  EXPECT_THAT(refusal(tokens + "more 900\n"), HasSubstr("the model has only"));
}

TEST_F(Icefall, ReadsACausalModelWithItsChunks) {
  save({"model.zipformer.causal=true", "model.zipformer.chunk_sizes=[8,32]",
        "model.zipformer.left_contexts=[32,-1]"});
  expect_same_model(as_icefall({{"chunk_size", pickles::text("8,32")},
                                {"left_context_frames", pickles::text("32,-1")}}),
                    original);
}

class ToIcefall : public Icefall, public testing::WithParamInterface<Keys> {};

TEST_P(ToIcefall, AModelComesBackAsItWas) {
  save(GetParam());
  const fs::path out = folder / "a model.pt";
  families::export_model(original, families::Toolkit::kIcefall, families::KeptHead::kAll, out);
  // Characters become a SentencePiece model, which gives one token for a run of unknown ones.
  const bool has_characters = std::ranges::count(GetParam(), "tokenizer.kind=character") > 0;
  expect_same_model(out, original, has_characters ? "Ж" : "ЖЖ");
}

INSTANTIATE_TEST_SUITE_P(
    EveryKind, ToIcefall,
    testing::Values(Keys{}, Keys{"model.head=ctc", "tokenizer.kind=bpe"},
                    Keys{"model.head=rnnt", "tokenizer.kind=character",
                         "model.transducer.max_symbols=3", "model.zipformer.position_width=2",
                         "features.sample_rate=8000", "features.window=200", "features.hop=80",
                         "features.fft_size=256", "features.mel_bins=40"},
                    Keys{"model.zipformer.causal=true", "model.zipformer.chunk_sizes=[8,32,-1]"}));

TEST_F(Icefall, ExportsNothingThatIcefallWouldComputeDifferentlyOrThatReplacesAFile) {
  save({"model.transducer.activation=relu"});
  const auto refusal = [&](families::KeptHead head) {
    return refusal_of([&] {
      families::export_model(original, families::Toolkit::kIcefall, head, folder / "out.pt");
    });
  };
  EXPECT_THAT(refusal(families::KeptHead::kAll), HasSubstr("or --head ctc"));
  folder.write("out.tokens.txt", "mine");
  EXPECT_THAT(refusal(families::KeptHead::kCtc), HasSubstr("out.tokens.txt"));
  EXPECT_EQ(contents_of(folder / "out.tokens.txt"), "mine");
  EXPECT_FALSE(fs::exists(folder / "out.pt"));
}

TEST_F(Icefall, RefusesOtherModelsByName) {
  save();
  const auto with = [&](const std::string& name) {
    return refusal_of_model(as_icefall({}, [&](TensorView& all) { all.add(name, {1}, {0}); }));
  };
  const auto without = [&](const std::string& part) {
    return refusal_of_model(as_icefall({}, [&](TensorView& all) {
      all.drop([&](std::string_view name) { return name.find(part) != std::string::npos; });
    }));
  };
  EXPECT_THAT(with("attention_decoder.decoder.embed.weight"), HasSubstr("no attention decoder"));
  EXPECT_THAT(with("encoder.encoders.0.layers.0.adapter.weight"), HasSubstr("is left over"));
  EXPECT_THAT(without("convnext"), HasSubstr("other recipes"));
  EXPECT_THAT(without("linear_pos"), HasSubstr("linear_pos.weight is missing"));
  EXPECT_THAT(without("simple_am_proj"), HasSubstr("simple_am_proj.weight is missing"));
  const fs::path file = as_icefall();
  fs::resize_file(file, fs::file_size(file) / 2);
  EXPECT_THAT(refusal_of_model(file), HasSubstr("epoch-1.pt"));
}

}  // namespace
}  // namespace headroom::test
