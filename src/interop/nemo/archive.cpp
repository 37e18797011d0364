#include "interop/nemo/archive.h"

#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/unicode.h"
#include "data/features/mel_filters.h"
#include "data/text/characters.h"
#include "data/text/sentence_piece.h"
#include "formats/tensor_files.h"
#include "formats/torch_file.h"
#include "interop/comparison.h"
#include "interop/nemo/config.h"
#include "interop/nemo/yaml.h"
#include "interop/pickled_config.h"
#include "interop/vocabulary.h"
#include "io/archive.h"
#include "io/archive_writer.h"
#include "io/names.h"

namespace headroom::interop::nemo {
namespace {

constexpr const char* kWeightsFile = "model_weights.ckpt";
constexpr const char* kMissing = "missing model";
constexpr int64_t kMaxSmallFileBytes = 64 * kMiB;

class Members {
 public:
  explicit Members(fs::path path) : path_(std::move(path)) {
    if (!io::is_folder(path_)) archive_.emplace(path_, kMissing);
  }

  io::ByteRange open(const std::string& name) const {
    if (!archive_) return {path_ / name, kMissing};
    // Only the file name is compared, because an archive that was repacked by hand has its folder's
    // name in front.
    for (const io::Archive::Member& member : archive_->members()) {
      if (fs::path(member.name).filename() == name) return archive_->open(member);
    }
    refuse("{}: this archive has no {:.200}, so it is no whole .nemo file. Check the path.",
           path_.string(), name);
  }

 private:
  fs::path path_;
  std::optional<io::Archive> archive_;
};

std::string contents_of(const io::ByteRange& file) {
  if (file.size() > kMaxSmallFileBytes) {
    refuse("{}: this may have at most {}. Check that it is the right file.", file.name(),
           format_bytes(kMaxSmallFileBytes));
  }
  return file.contents();
}

std::unique_ptr<data::Tokenizer> label_tokenizer(const std::vector<std::string>& labels,
                                                 const std::string& file) {
  if (labels.empty()) refuse("{}: it has neither a tokenizer nor labels. Check the file.", file);
  std::vector<char32_t> alphabet;
  for (const std::string& label : labels) {
    const std::vector<char32_t> characters = code_points(label);
    if (characters.size() != 1) {
      refuse(
          "{}: the label `{:.200}` is not one character, and headroom implements only such labels. "
          "Use a model that has them, or SentencePiece's.",
          file, label);
    }
    alphabet.push_back(characters.front());
  }
  const bool has_unknown = labels.front() == data::kUnknownText;
  if (has_unknown) alphabet.erase(alphabet.begin());
  return data::character_tokenizer(std::move(alphabet), has_unknown);
}

struct Constant {
  std::string name;
  formats::Dimensions shape;
  std::vector<float> values;
};

// NeMo stores its window and mel filters, and computes with what it stored.
std::vector<Constant> front_end_constants(const data::FrontEndConfig& config) {
  const int64_t bins = config.fft_size / 2 + 1;
  Constant window{"preprocessor.featurizer.window", {config.window}};
  for (int n = 0; n < config.window; ++n)
    window.values.push_back(static_cast<float>(data::window_at(config, n)));
  Constant filters{"preprocessor.featurizer.fb", {1, config.mel_bins, bins}};
  for (const data::MelFilter& filter : data::mel_filters(config)) {
    const int64_t row = std::ssize(filters.values);
    filters.values.resize(row + bins);
    std::copy(filter.weights.begin(), filter.weights.end(),
              filters.values.begin() + row + filter.first_bin);
  }
  return {window, filters};
}

void take_constant(const Constant& expected, TensorView& weights) {
  if (!weights.has(expected.name)) return;
  constexpr float kRounding = 0x1p-7F;  // Of bfloat16, in which some models are saved.
  const float limit = kRounding * *std::max_element(expected.values.begin(), expected.values.end());
  const auto agrees = [&](const std::vector<float>& stored) {
    return std::equal(stored.begin(), stored.end(), expected.values.begin(),
                      [&](float a, float b) { return std::abs(a - b) <= limit; });
  };
  if (weights.shape(expected.name) != expected.shape ||
      !agrees(weights.read(expected.name, 0, std::ssize(expected.values)))) {
    refuse(
        "{}: {} is not what the config's preprocessor gives. Check that the two belong together.",
        weights.origin(), expected.name);
  }
  weights.drop([&](std::string_view name) { return name == expected.name; });
}

// NeMo's predictor starts from a zero embedding and ignores the blank's row, so that row must be
// zero.
void require_zero_start(const SavedModel& model) {
  if (!model.config.has_transducer()) return;
  const int64_t width = model.config.transducer.predictor_width;
  const std::vector<float> row =
      model.weights->read("decoder.embedding.weight", model.config.vocabulary * width, width);
  if (std::all_of(row.begin(), row.end(), [](float value) { return value == 0; })) return;
  refuse("{}: the blank's embedding is not zero, as NeMo needs it to be. Use --format hf.",
         model.weights->origin());
}

void add_tokenizer(const Vocabulary& vocabulary, io::ArchiveWriter& tar) {
  std::string word_pieces, scores;
  for (const Vocabulary::Piece& piece : vocabulary.pieces) {
    scores += fmt::format("{}\t{}\n", piece.text, piece.score);
    if (piece.type != Vocabulary::Type::kNormal) continue;
    const bool starts_word = piece.text.starts_with(kWordStart);
    if (piece.text == kWordStart)
      word_pieces += piece.text + "\n";
    else
      word_pieces +=
          (starts_word ? piece.text.substr(kWordStart.size()) : "##" + piece.text) + "\n";
  }
  tar.add(std::string("./") + data::kSentencePieceFile, to_sentence_piece(vocabulary));
  tar.add(std::string("./") + kWordPiecesFile, word_pieces);
  tar.add(std::string("./") + kScoresFile, scores);
}

// `members` has the tokenizer's file, if the model has one.
SavedModel assemble(const Description& description, const std::string& config_name,
                    const Members& members, const formats::TorchFile& file,
                    const formats::Pickle::Value& tensors, const Encoders& encoders) {
  SavedModel model{
      .config = description.model, .front_end = description.front_end, .notes = description.notes};
  model.front_end.validate();
  if (description.sentence_piece_file.empty()) {
    model.tokenizer = label_tokenizer(description.labels, config_name);
  } else {
    const io::ByteRange pieces = members.open(description.sentence_piece_file);
    model.tokenizer = data::parse_sentence_piece(contents_of(pieces), pieces.name());
  }
  model.config.vocabulary = model.tokenizer->size();

  auto weights = std::make_unique<TensorView>(file.tensors(tensors));
  weights->drop_wrappers();
  for (const Constant& constant : front_end_constants(model.front_end))
    take_constant(constant, *weights);
  weights->drop_batch_counts();
  weights->rename_to_ours(tensor_names(model.config, encoders));
  weights->stack_projections();
  model.weights = std::move(weights);
  return model;
}

}  // namespace

SavedModel open_archive(const fs::path& path, const Encoders& encoders) {
  const Members members(path);
  const io::ByteRange config = members.open(kConfigFile);
  const Description description =
      read_config(parse_yaml(contents_of(config), config.name()), config.name(), encoders);
  const formats::TorchFile file(members.open(kWeightsFile));
  return assemble(description, config.name(), members, file, file.root(), encoders);
}

bool is_lightning_checkpoint(const formats::TorchFile& file) {
  return file.root().find("state_dict") != nullptr &&
         file.root().find("hyper_parameters") != nullptr;
}

SavedModel open_lightning_checkpoint(const formats::TorchFile& file, const fs::path& path,
                                     const Encoders& encoders) {
  constexpr std::string_view kConversion =
      "In NeMo, load it with load_from_checkpoint() and write a .nemo file with save_to()";
  json config = pickled_json(*file.root().find("hyper_parameters"), path.string());
  if (config.contains("cfg")) config = json(config["cfg"]);
  if (!config.contains("encoder"))
    refuse("{}: this Lightning checkpoint does not hold a config of NeMo's. {}.", path.string(),
           kConversion);
  const Description description = read_config(config, path, encoders);
  const fs::path folder = fs::absolute(path).parent_path();
  if (!description.sentence_piece_file.empty() &&
      !io::exists(folder / description.sentence_piece_file)) {
    refuse("{}: a Lightning checkpoint does not hold its tokenizer. Put {:.200} beside it. Or: {}.",
           path.string(), description.sentence_piece_file, kConversion);
  }
  return assemble(description, path.string(), Members(folder), file,
                  *file.root().find("state_dict"), encoders);
}

void write_archive(SavedModel model, const fs::path& path, const fs::path& scratch,
                   const Encoders& encoders) {
  const Vocabulary vocabulary = vocabulary_of(*model.tokenizer);
  const bool has_pieces = vocabulary.kind != Vocabulary::Kind::kCharacters;
  Description description{model.config, model.front_end,
                          has_pieces ? data::kSentencePieceFile : ""};
  for (const Vocabulary::Piece& piece : vocabulary.pieces) description.labels.push_back(piece.text);
  const json config = write_config(description, encoders);
  Description reread = read_config(config, path, encoders);
  reread.model.vocabulary = model.config.vocabulary;
  require_kept(model, {reread.model, reread.front_end}, "NeMo");
  require_zero_start(model);

  TensorView weights(std::move(model.weights));
  weights.split_projections();
  weights.rename_to_theirs(tensor_names(model.config, encoders));
  weights.add_batch_counts();
  for (Constant& constant : front_end_constants(model.front_end))
    weights.add(constant.name, constant.shape, std::move(constant.values));
  formats::write_torch_file(weights, scratch / kWeightsFile);

  io::until_written(path, [&] {
    io::ArchiveWriter tar(path, io::ArchiveWriter::Format::kTar);
    tar.add(std::string("./") + kConfigFile, to_yaml(config));
    if (has_pieces) add_tokenizer(vocabulary, tar);
    tar.add_file(scratch / kWeightsFile);
    tar.finish();
  });
}

}  // namespace headroom::interop::nemo
