#include "data/text/sentence_piece.h"

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/text/sentence_piece_file.h"

namespace headroom::data {
namespace {

using sentencepiece::SentencePieceProcessor;

// The library reports most damage as a status, but throws for a piece that has a null byte.
bool load(SentencePieceProcessor& processor, const std::string& model) {
  try {
    return processor.LoadFromSerializedProto(model).ok();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    return false;
  }
}

class SentencePieceTokenizer : public Tokenizer {
 public:
  SentencePieceTokenizer(std::string model, const fs::path& path) : model_(std::move(model)) {
    if (!load(processor_, model_)) {
      refuse("{}: this is not a whole SentencePiece model. Give a .model file or a tokenizer.json.",
             path.string());
    }
    for (int id = 0; id < processor_.GetPieceSize(); ++id) {
      if (is_utf8(processor_.IdToPiece(id))) continue;
      refuse("{}: piece {} is not UTF-8. Restore the file from its source.", path.string(), id);
    }
  }

  int size() const override { return processor_.GetPieceSize(); }
  int32_t unknown_id() const override { return processor_.unk_id(); }

  std::vector<int32_t> split(std::string_view text) const override {
    return processor_.EncodeAsIds({text.data(), text.size()});
  }

  std::string decode(std::span<const int32_t> tokens) const override {
    std::vector<int> pieces(tokens.begin(), tokens.end());
    std::erase_if(pieces, [&](int id) { return id < 0 || id >= size(); });
    return normalize_text(processor_.DecodeIds(pieces));
  }

  std::string piece(int32_t id) const override {
    if (processor_.IsControl(id)) return "";
    if (id == unknown_id()) return std::string(kUnknownText);
    return with_spaces(processor_.IdToPiece(id));
  }

  std::unique_ptr<Tokenizer> extended(std::span<const char32_t> characters) const override {
    float lowest = 0;
    for (int id = 0; id < size(); ++id) lowest = std::min(lowest, processor_.GetScore(id));
    std::vector<SentencePieceFile::Piece> added;
    for (const char32_t character : characters) {
      if (processor_.PieceToId(to_utf8(character)) == unknown_id())
        added.push_back({to_utf8(character), lowest});
    }
    return parse_sentence_piece(with_more_pieces(model_, added), "the extended tokenizer");
  }

  void save(const fs::path& folder) const override {
    make_folder(folder);
    write_file(folder / kSentencePieceFile, model_);
  }

  const std::string& model() const { return model_; }

 private:
  std::string model_;
  SentencePieceProcessor processor_;
};

class Sentences : public sentencepiece::SentenceIterator {
 public:
  explicit Sentences(const std::vector<std::string>& all) : next_(all.begin()), end_(all.end()) {}
  bool done() const override { return next_ == end_; }
  void Next() override { ++next_; }
  const std::string& value() const override { return *next_; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::vector<std::string>::const_iterator next_, end_;
};

// Splits text with a unigram model that leaves white space alone.
Segment bare_model(const std::vector<std::pair<std::string, float>>& pieces,
                   std::string_view precompiled_map) {
  SentencePieceFile model{.pieces = {{"\n", 0, SentencePieceFile::Type::kUnknown}},
                          .character_map = std::string(precompiled_map),
                          .marks_first_word = false,
                          .rewrites_spaces = false};
  for (const auto& [text, score] : pieces) model.pieces.push_back({text, score});
  auto processor = std::make_shared<SentencePieceProcessor>();
  if (!load(*processor, model.serialize())) return {};
  return [processor](std::string_view text) {
    return processor->EncodeAsPieces({text.data(), text.size()});
  };
}

}  // namespace

std::string with_spaces(std::string_view piece) {
  std::string text;
  for (const char32_t character : code_points(piece))
    text += character == U'▁' ? " " : to_utf8(character);
  return text;
}

std::unique_ptr<Tokenizer> parse_sentence_piece(std::string model, const fs::path& path) {
  return std::make_unique<SentencePieceTokenizer>(std::move(model), path);
}

const std::string& sentence_piece_model(const Tokenizer& tokenizer) {
  return dynamic_cast<const SentencePieceTokenizer&>(tokenizer).model();
}

std::unique_ptr<Tokenizer> train_sentence_piece(const TokenizerConfig& config,
                                                const std::vector<std::string>& sentences) {
  const std::unordered_map<std::string, std::string> options = {
      {"model_type", config.kind == TokenizerConfig::Kind::kBpe ? "bpe" : "unigram"},
      {"vocab_size", std::to_string(config.vocabulary)},
      {"hard_vocab_limit", "false"},
      {"character_coverage", "1"},
      {"normalization_rule_name", "identity"},  // Hypotheses are scored against the text as it is.
      {"bos_id", "-1"},
      {"eos_id", "-1"},
      {"num_threads", "1"},  // The result depends on the number of threads.
      {"minloglevel", "2"}};
  Sentences iterator(sentences);
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(options, &iterator, &model);
  if (!status.ok()) {
    refuse(
        "cannot train a tokenizer on these transcripts ({}). Change tokenizer.vocabulary, or set "
        "tokenizer.kind=character.",
        status.ToString());
  }
  return parse_sentence_piece(std::move(model), "the trained tokenizer");
}

Rewrite character_map(std::string_view precompiled) {
  // Older versions of the library normalise only while encoding to pieces, and need a vocabulary
  // with at least one piece.
  Segment segment = bare_model({{"a", 0.0F}}, precompiled);
  if (!segment) return {};
  return [segment](std::string_view text) { return join(segment(text), ""); };
}

Segment unigram_segmenter(const std::vector<std::pair<std::string, float>>& log_probabilities) {
  return bare_model(log_probabilities, "");
}

}  // namespace headroom::data
