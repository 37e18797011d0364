#include "families/export_model.h"

#include "families/average_models.h"
#include "families/open_model.h"
#include "formats/tensor_files.h"
#include "interop/transformers/weights.h"
#include "io/new_path.h"
#include "tests/unit/interop/small_model.h"

namespace headroom::test {
namespace {

using families::KeptHead;
using families::Toolkit;
using testing::ElementsAre;
using testing::HasSubstr;

class Export : public testing::Test {
 protected:
  fs::path fresh() { return folder / std::to_string(count_++); }
  fs::path exported(const fs::path& model, Toolkit toolkit, KeptHead head = KeptHead::kAll) {
    fs::path out = fresh();
    families::export_model(model, toolkit, head, out);
    return out;
  }
  std::string refusal(Toolkit toolkit, const Keys& keys) {
    return refusal_of([&] { exported(save_small_model(fresh(), keys), toolkit); });
  }
  std::vector<fs::path> listing() const {
    std::vector<fs::path> names;
    for (const fs::path& path : fs::directory_iterator(folder.path()))
      names.push_back(path.filename());
    std::sort(names.begin(), names.end());
    return names;
  }

  TempFolder folder;

 private:
  int count_ = 0;
};

TEST_F(Export, ModelsComeBackFromHuggingFaceAndOnThroughNemo) {
  for (const Keys& keys :
       {Keys{"model.head=ctc"}, Keys{"model.head=rnnt", "tokenizer.kind=unigram"},
        Keys{"model.head=tdt", "tokenizer.kind=character"}}) {
    SCOPED_TRACE(keys.front());
    const fs::path model = save_small_model(fresh(), keys);
    const fs::path theirs = exported(model, Toolkit::kHuggingFace);
    expect_same_model(theirs, model);
    expect_same_model(exported(theirs, Toolkit::kNemo), theirs);
  }
}

TEST_F(Export, TransformersOwnModelsComeBackFromBothFormats) {
  SKIP_WITHOUT_FIXTURES();
  for (const char* name : {"parakeet-ctc", "parakeet-rnnt", "parakeet-tdt"}) {
    const fs::path model = fixtures_folder() / "reference/models" / name / "checkpoint";
    expect_same_model(exported(model, Toolkit::kHuggingFace), model);
    expect_same_model(exported(model, Toolkit::kNemo), model);
  }
}

// A tensor's random values depend on its name alone.
TEST_F(Export, AHybridGivesEitherHead) {
  const fs::path hybrid = save_small_model(fresh());
  const fs::path ctc = save_small_model(fresh(), {"model.head=ctc"});
  expect_same_model(exported(hybrid, Toolkit::kHuggingFace),
                    save_small_model(fresh(), {"model.head=tdt"}));
  expect_same_model(exported(hybrid, Toolkit::kHuggingFace, KeptHead::kCtc), ctc);
  expect_same_model(exported(hybrid, Toolkit::kNemo, KeptHead::kCtc), ctc);
  EXPECT_THAT(refusal_of([&] { exported(ctc, Toolkit::kNemo, KeptHead::kTransducer); }),
              HasSubstr("lacks the head"));
}

TEST_F(Export, RefusesWhatTheOtherToolkitWouldComputeDifferently) {
  for (const std::string key :
       {"model.encoder.conv_norm=layer", "model.encoder.subsampling=striding",
        "model.transducer.joint_width=5", "model.transducer.durations=[0,1,4]",
        "features.normalize=none", "features.kind=fbank", "model.encoder.attention_context=[4,4]"})
    EXPECT_THAT(refusal(Toolkit::kHuggingFace, {key}), HasSubstr(key.substr(0, key.find('='))));
  for (const std::string key : {"model.encoder.feed_forward=12", "model.encoder.conv_biases=false",
                                "model.encoder.activation=relu", "features.kind=fbank"})
    EXPECT_THAT(refusal(Toolkit::kNemo, {key}), HasSubstr(key.substr(0, key.find('='))));
  EXPECT_EQ(listing().size(), 11) << "only the models themselves may be left";
}

TEST_F(Export, ReadsPyTorchWeightsWholeOrInShards) {
  const fs::path model = save_small_model(fresh(), {"model.head=tdt"});
  const fs::path theirs = exported(model, Toolkit::kHuggingFace);
  const auto write = [&](const std::string& file, const auto& unwanted) {
    const auto weights = interop::open_hugging_face_weights(exported(model, Toolkit::kHuggingFace));
    weights->split_projections();
    weights->drop(unwanted);
    formats::write_torch_file(*weights, theirs / file);
  };
  const auto is_key = [](std::string_view name) {
    return name.find(".k_proj.") != std::string::npos;
  };
  fs::remove(theirs / "model.safetensors");
  write("pytorch_model.bin", [](std::string_view) { return false; });
  expect_same_model(theirs, model);

  fs::remove(theirs / "pytorch_model.bin");
  write("first.bin", is_key);
  write("second.bin", std::not_fn(is_key));
  write_file(theirs / "pytorch_model.bin.index.json",
             R"({"weight_map": {"a": "first.bin", "b": "../second.bin", "c": "first.bin"}})");
  expect_same_model(theirs, model);
  fs::copy_file(theirs / "first.bin", theirs / "second.bin", fs::copy_options::overwrite_existing);
  EXPECT_THAT(refusal_of_model(theirs), HasSubstr("twice"));
  fs::remove(theirs / "second.bin");
  EXPECT_THAT(refusal_of_model(theirs), HasSubstr("second.bin: No such file"));
}

TEST_F(Export, NeverReplacesWhatIsThere) {
  const fs::path model = save_small_model(folder / "model");
  folder.write("file", "mine");
  folder.write("full/notes", "mine");
  fs::create_symlink("nowhere", folder / "link");
  for (const char* name : {"file", "full", "full/", "link", "model"}) {
    for (const Toolkit toolkit : {Toolkit::kHuggingFace, Toolkit::kNemo}) {
      EXPECT_THAT(refusal_of([&] { families::export_model(model, toolkit, {}, folder / name); }),
                  HasSubstr("exists already"));
    }
    EXPECT_THAT(refusal_of([&] { families::average_models({model}, folder / name); }),
                HasSubstr("exists already"));
  }
  for (const bool is_folder : {false, true}) {
    io::NewPath result(folder / "late", is_folder);
    if (!is_folder) write_file(result.draft(), "new");
    const fs::path rival = folder.write(is_folder ? "late/notes" : "late", "mine");
    EXPECT_THAT(refusal_of([&] { result.publish(); }), HasSubstr("exists already"));
    EXPECT_EQ(contents_of(rival), "mine");
    fs::remove_all(folder / "late");
  }
  EXPECT_EQ(contents_of(folder / "file"), "mine");
  EXPECT_THAT(listing(), ElementsAre("file", "full", "link", "model"));

  make_folder(folder / "empty");
  families::average_models({model}, folder / "empty/");
  expect_same_model(folder / "empty", model);
}

TEST_F(Export, AnAverageIsTheMeanOfModelsInAnyFormat) {
  std::vector<fs::path> models;
  for (const int seed : {1, 2, 3})
    models.push_back(save_small_model(fresh(), {"model.head=tdt"}, seed));
  families::average_models(
      {models[0], exported(models[1], Toolkit::kNemo), exported(models[2], Toolkit::kHuggingFace)},
      folder / "mean");
  auto rest = values_of(*families::open_model(folder / "mean").weights);
  for (const fs::path& model : models) {
    for (const auto& [name, values] : values_of(*families::open_model(model).weights)) {
      for (size_t i = 0; i < values.size(); ++i) rest.at(name).at(i) -= values[i] / 3;
    }
  }
  for (const auto& [name, values] : rest)
    EXPECT_THAT(values, testing::Each(testing::FloatNear(0, 1e-6))) << name;
}

TEST_F(Export, DifferentModelsAreNotAveraged) {
  const auto refusal = [&](const Keys& one, const Keys& other) {
    return refusal_of([&] {
      families::average_models({save_small_model(fresh(), one), save_small_model(fresh(), other)},
                               folder / "mean");
    });
  };
  EXPECT_THAT(refusal({}, {"model.encoder.scale_input=false"}),
              HasSubstr("scale_input: true -> false"));
  const auto with_alphabet = [&](const std::string& characters) {
    const fs::path file =
        folder.write(characters + ".json", R"({"characters": ")" + characters + "\"}");
    return Keys{"tokenizer.path=" + file.string()};
  };
  EXPECT_THAT(refusal(with_alphabet(" ab"), with_alphabet(" ba")), HasSubstr("other pieces"));
  EXPECT_FALSE(fs::exists(folder / "mean"));
}

}  // namespace
}  // namespace headroom::test
