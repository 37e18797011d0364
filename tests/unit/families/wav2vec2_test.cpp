#include "data/text/letters.h"
#include "families/open_model.h"
#include "families/wav2vec2/family.h"
#include "formats/json_file.h"
#include "tests/support/files.h"
#include "train/setup/config.h"

namespace headroom {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

train::Config large_recipe(const std::vector<std::string>& overrides = {}) {
  return train::Recipe(test::source_folder() / "configs/wav2vec2-large.yaml", overrides).config();
}

TEST(Wav2Vec2, HasThePublishedParameterCounts) {
  nn::ModelConfig large = large_recipe({"model.vocabulary=31"}).model;
  EXPECT_EQ(nn::build_model(large, 1)->parameters.count(), 315'470'496 + 1024);
  nn::ModelConfig base = large;
  base.encoder = {768, 12, 12, 3072};
  dynamic_cast<wav2vec2::Family&>(base.families.chosen()).config = {};
  EXPECT_EQ(nn::build_model(base, 1)->parameters.count(), 94'395'552 + 768);
  EXPECT_EQ(base.least_frames(std::vector{1, 1}), 400 + 2 * 320);
}

TEST(Wav2Vec2, RefusesKeysThatDoNotGoTogether) {
  for (const auto& example : std::vector<std::pair<std::string, std::string>>{
           {"features.hop=160", "features.hop=1"},
           {"model.family=conformer", "go only together"},
           {"model.wav2vec2.conv_taps=[10,3]", "2 conv_taps"},
           {"model.wav2vec2.position_groups=7", "position_groups is 7"}}) {
    EXPECT_THAT(test::refusal_of([&] { large_recipe({example.first}); }),
                HasSubstr(example.second));
  }
}

TEST(Schedule, FollowsFairseq) {
  using Kind = optim::Schedule::Kind;
  const optim::Schedule stages{Kind::kTriStage, 2};
  EXPECT_DOUBLE_EQ(stages.rate(1, 1000, 0), 0.02);
  EXPECT_DOUBLE_EQ(stages.rate(51, 1000, 0), 1.01);
  EXPECT_DOUBLE_EQ(stages.rate(101, 1000, 0), 2);
  EXPECT_DOUBLE_EQ(stages.rate(501, 1000, 0), 2);
  EXPECT_DOUBLE_EQ(stages.rate(751, 1000, 0), 2 * std::sqrt(0.05));
  EXPECT_DOUBLE_EQ(stages.rate(1, 1, 0), 2);
  EXPECT_DOUBLE_EQ((optim::Schedule{Kind::kLinear, 2, 0, 100}.rate(326, 1000, 0)), 1.5);
}

class Wav2Vec2Folder : public testing::Test {
 protected:
  Wav2Vec2Folder() {
    folder.write("preprocessor_config.json", R"({"do_normalize": false})");
    folder.write("vocab.json", R"({"|": 0, "A": 1, "[PAD]": 2, "CH": 3, "[UNK]": 4, "É": 5})");
    folder.write("added_tokens.json", R"({"<s>": 6, "</s>": 7})");
    folder.write(
        "tokenizer_config.json",
        R"({"pad_token": "[PAD]", "unk_token": {"content": "[UNK]"}, "do_lower_case": true})");
    formats::SafetensorsWriter file(folder / "model.safetensors", {{"lm_head.bias", {6}}}, {});
    file.append(std::vector<float>{0, 1, 2, 3, 4, 5});
    file.finish({});
  }

  interop::SavedModel open(const Json& changes = Json::object()) const {
    Json config = {{"model_type", "wav2vec2"}, {"vocab_size", 6}, {"pad_token_id", 2}};
    config.update(changes);
    folder.write("config.json", config.dump());
    return families::open_model(folder.path());
  }

  test::TempFolder folder;
};

TEST_F(Wav2Vec2Folder, TheBlankMovesToTheEndFromAnyPlace) {
  const interop::SavedModel saved = open();
  EXPECT_THAT(saved.weights->read("lm_head.bias", 0, 6), ElementsAre(0, 1, 3, 4, 5, 2));
  EXPECT_EQ(saved.front_end.normalize, data::FrontEndConfig::Normalization::kNone);
  EXPECT_EQ(saved.config.families.as<wav2vec2::Family>().masking.time.probability, 0.05);

  saved.tokenizer->save(folder / "saved");
  const auto tokenizer = data::load_tokenizer(folder / "saved");
  EXPECT_THAT(tokenizer->encode("cha é€c"), ElementsAre(2, 1, 0, 4, 3, 3));
  EXPECT_EQ(tokenizer->decode(std::vector{0, 2, 5, 1, 0, 0, 4, 3}), "cha é⁇");
  EXPECT_EQ(data::letters_of(*tokenizer)->blank, 2);
  EXPECT_THAT(tokenizer->extended(std::u32string(U"c"))->encode("ac"), ElementsAre(1, 5));
}

TEST_F(Wav2Vec2Folder, OldFoldersNameTheirSpecialTokensInAFileOfTheirOwn) {
  fs::rename(folder / "tokenizer_config.json", folder / "special_tokens_map.json");
  EXPECT_EQ(open().tokenizer->unknown_id(), 3);
  folder.write("vocab.json", R"({"eng": {"A": 0}})");
  EXPECT_THAT(test::refusal_of([&] { open(); }), HasSubstr("the id of `eng`"));
}

TEST_F(Wav2Vec2Folder, RefusesWhatIsNotImplementedByName) {
  const Json changes = {{"add_adapter", true},
                        {"adapter_attn_dim", 16},
                        {"hidden_act", "relu"},
                        {"feat_extract_activation", "gelu_new"},
                        {"layer_norm_eps", 1e-12},
                        {"feat_extract_norm", "batch"},
                        {"pad_token_id", 0},
                        {"conv_dim", "wide"},
                        {"auto_map", {{"AutoModel", "own.Model"}}},
                        {"conv_pos_batch_norm", true},
                        {"architectures", {"Wav2Vec2ForXVector"}}};
  for (const auto& change : changes.items()) {
    EXPECT_THAT(test::refusal_of([&] {
                  open({{change.key(), change.value()}});
                }),
                HasSubstr(change.key()));
  }
  EXPECT_THAT(test::refusal_of([&] {
                open({{"vocab_size", 9}});
              }),
              HasSubstr("no piece has the id 8"));
  EXPECT_THAT(test::refusal_of([&] { open({{"vocab_size", 5}}); }), HasSubstr("it has 6 pieces"));
  folder.write("tokenizer_config.json", R"({"do_phonemize": true})");
  EXPECT_THAT(test::refusal_of([&] { open(); }), HasSubstr("the option do_phonemize"));
  folder.write("preprocessor_config.json", R"({"dither": 0.1})");
  EXPECT_THAT(test::refusal_of([&] { open(); }), HasSubstr("the option dither"));
  fs::remove(folder / "preprocessor_config.json");
  EXPECT_THAT(test::refusal_of([&] { open(); }), HasSubstr("no preprocessor_config.json"));
}

}  // namespace
}  // namespace headroom
