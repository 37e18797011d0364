#include "families/export_model.h"
#include "families/open_model.h"
#include "families/wav2vec2/transformers_import.h"
#include "interop/transformers/weights.h"
#include "tests/unit/interop/pickles.h"
#include "tests/unit/interop/small_model.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

using namespace pickles;

const std::string kTrue = "\x88";

std::string object(const std::string& name, const Entries& state) {
  return "c" + name + "\n)\x81" + dictionary(state) + "b";
}
std::string arguments(const Entries& entries) { return object("argparse\nNamespace", entries); }
std::string omega(Entries entries) {
  for (auto& [key, value] : entries) {
    if (!value.starts_with('c')) value = object("omegaconf.nodes\nAnyNode", {{"_val", value}});
  }
  return object("omegaconf.dictconfig\nDictConfig", {{"_content", dictionary(entries)}});
}

class Fairseq : public testing::Test {
 protected:
  void save(const std::string& head) {
    folder.write("letters.json", R"({"letters": ["<s>", "<pad>", "</s>", "<unk>", "|", "e", "t"],
        "blank": 0, "unknown": 3, "word_delimiter": "|", "lower_case": false})");
    Keys keys = {"model.family=wav2vec2",
                 "model.masking.time.probability=0.1",
                 "model.head=" + head,
                 "features.kind=waveform",
                 "features.mel_bins=1",
                 "features.hop=1",
                 "features.normalize=all_features",
                 "features.waveform.epsilon=1e-5",
                 "tokenizer.path=" + (folder / "letters.json").string()};
    if (head != "ctc")
      keys.back() = "tokenizer.path=" + folder.write("none.json", R"({"characters": ""})").string();
    for (const std::string key : {"conv_channels=[4,6,6]", "conv_taps=[10,3,3]",
                                  "conv_strides=[5,2,2]", "position_taps=4", "position_groups=2"})
      keys.push_back("model.wav2vec2." + key);
    const Keys large = {"conv_norm=layer", "conv_biases=true", "norm_first=true"};
    const Keys base = {"codebook_entries=5", "code_width=4", "contrast_width=4"};
    for (const std::string& key : head == "ctc" ? large : base)
      keys.push_back("model.wav2vec2." + key);
    original = save_small_model(folder / "original", keys);
    families::export_model(original, families::Toolkit::kHuggingFace, {}, folder / "hf");
  }

  // The exported weights under fairseq's names, beside `rest`.
  fs::path as_fairseq(bool tuned, Entries rest) const {
    const auto weights = interop::open_hugging_face_weights(folder / "hf");
    weights->rename_to_ours(wav2vec2::weight_norm_aliases());
    weights->split_projections();
    interop::TensorView renamed("renamed");
    for (const auto& [theirs, shape] : weights->shapes()) {
      std::string name = theirs;
      std::vector<float> values = weights->read(name, 0, formats::element_count(shape));
      const auto respell = [&](const std::string& from, const std::string& to) {
        if (const size_t at = name.find(from); at != std::string::npos)
          name.replace(at, from.size(), to);
      };
      respell("pos_conv_embed.conv", "pos_conv.0");
      if (name.find("conv_layers") != std::string::npos) {
        respell(".conv.", ".0.");
        respell("layer_norm", tuned ? "2.1" : "2");
      }
      if (name.find("encoder.layers") != std::string::npos)
        respell(".layer_norm", ".self_attn_layer_norm");
      respell("attention", "self_attn");
      respell("feed_forward.intermediate_dense", "fc1");
      respell("feed_forward.output_dense", "fc2");
      respell("feature_projection.projection", "post_extract_proj");
      respell("feature_projection.", "");
      respell("masked_spec_embed", "mask_emb");
      respell("codevectors", "vars");
      respell("project_hid", "final_proj");
      respell("lm_head", "w2v_encoder.proj");
      respell("wav2vec2.", tuned ? "w2v_encoder.w2v_model." : "");
      renamed.add(name, shape, std::move(values));
    }
    return save_with_model(renamed, std::move(rest), folder / "model.pt");
  }

  static Entries encoder(Entries more) {
    more.insert({{"encoder_embed_dim", number(8)},
                 {"encoder_layers", number(2)},
                 {"encoder_attention_heads", number(2)},
                 {"encoder_ffn_embed_dim", number(16)},
                 {"conv_feature_layers", text("[(4, 10, 5)] + [(6,3,2)] * 2")},
                 {"conv_pos", number(4)},
                 {"conv_pos_groups", number(2)}});
    return more;
  }

  TempFolder folder;
  fs::path original;
};

TEST_F(Fairseq, ReadsAPretrainedModel) {
  save("contrastive");
  const auto with = [&](Entries more) {
    more.insert({{"arch", text("wav2vec2")},
                 {"quantize_targets", kTrue},
                 {"normalize", kTrue},
                 {"latent_vars", number(5)},
                 {"final_dim", number(4)}});
    return as_fairseq(false, {{"args", arguments(encoder(more))}});
  };
  expect_same_model(with({}), original);
  EXPECT_THAT(refusal_of_model(with({{"arch", text("hubert")}})), HasSubstr("arch is \"hubert\""));
  EXPECT_THAT(refusal_of_model(with({{"layer_type", text("conformer")}})),
              HasSubstr("layer_type is \"conformer\""));
  EXPECT_THAT(refusal_of_model(with({{"conv_feature_layers", text("[(4,10,5)] + f()")}})),
              HasSubstr("conv_feature_layers"));
  EXPECT_THAT(refusal_of_model(with({{"encoder_layers", number(1)}})), HasSubstr("is left over"));
  const interop::TrainingNotes notes =
      families::open_model(
          with({{"cross_sample_negatives", number(5)}, {"num_negatives", number(20)}}))
          .notes;
  EXPECT_NO_THROW(notes.review(false, {}));
  EXPECT_THAT(refusal_of([&] { notes.review(true, {}); }),
              HasSubstr("cross_sample_negatives is 5"));
  ASSERT_EQ(notes.hints.size(), 1);
  EXPECT_EQ(notes.hints.front().setting, "loss.contrastive.negatives=20");
  EXPECT_THAT(refusal_of_model(folder / "bare.pt"), HasSubstr("only a part of a model"));
}

TEST_F(Fairseq, ReadsAFineTunedModelWithItsLettersInsideOrBeside) {
  save("ctc");
  const std::string pretraining =
      omega({{"model", omega(encoder({{"_name", text("wav2vec2")},
                                      {"extractor_mode", text("layer_norm")},
                                      {"conv_bias", kTrue},
                                      {"layer_norm_first", kTrue}}))}});
  Entries rest = {{"args", "N"},
                  {"cfg", dictionary({{"task", dictionary({{"normalize", kTrue}})},
                                      {"model", dictionary({{"_name", text("wav2vec_ctc")},
                                                            {"w2v_args", pretraining}})}})}};
  EXPECT_THAT(refusal_of_model(as_fairseq(true, rest)), HasSubstr("dict.ltr.txt beside it"));
  folder.write("dict.ltr.txt", "\uFEFF| 90\r\ne 50\r\n\r\nt 30");
  expect_same_model(as_fairseq(true, rest), original);
  folder.write("dict.ltr.txt", "| 90\ne 50\n");
  EXPECT_THAT(refusal_of_model(as_fairseq(true, rest)), HasSubstr("lm_head.bias is [7], not [6]"));

  folder.write("dict.ltr.txt", "AH 90\nT 50\nN 30\n");
  EXPECT_THAT(refusal_of_model(as_fairseq(true, rest)), HasSubstr("phones, such as `AH`"));

  std::string symbols = "](";
  for (const char* symbol : {"<s>", "<pad>", "</s>", "<unk>", "|", "e", "t"})
    symbols += text(symbol);
  rest["task_state"] =
      dictionary({{"target_dictionary",
                   object("fairseq.data.dictionary\nDictionary", {{"symbols", symbols + "e"}})}});
  expect_same_model(as_fairseq(true, rest), original);

  const Entries flat = {{"args", arguments({{"arch", text("wav2vec_ctc")},
                                            {"normalize", kTrue},
                                            {"w2v_path", text("/elsewhere/base.pt")}})}};
  folder.write("dict.ltr.txt", "| 90\ne 50\nt 30\n");
  EXPECT_THAT(refusal_of_model(as_fairseq(true, flat)), HasSubstr("beside it as base.pt"));
  fs::rename(as_fairseq(false, {{"cfg", pretraining}}), folder / "base.pt");
  expect_same_model(as_fairseq(true, flat), original);

  rest["cfg"] = dictionary({{"model", dictionary({{"_name", text("wav2vec_ctc")},
                                                  {"new_idea", kTrue},
                                                  {"w2v_args", pretraining}})}});
  EXPECT_THAT(refusal_of_model(as_fairseq(true, rest)), HasSubstr("the option new_idea"));
}

}  // namespace
}  // namespace headroom::test
