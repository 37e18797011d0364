#include "data/text/hugging_face.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <unordered_map>

#include "base/error.h"
#include "base/unicode.h"
#include "data/text/byte_bpe.h"
#include "data/text/byte_pairs.h"
#include "data/text/sentence_piece.h"
#include "formats/base64.h"
#include "formats/json.h"

namespace headroom::data {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kWordStart = "▁";
constexpr int kMaxDepth = 32;

[[noreturn]] void refuse_part(const fs::path& path, std::string_view what) {
  refuse("{}: headroom cannot use {:.200}. Give the model's SentencePiece .model file instead.",
         path.string(), what);
}

class HuggingFaceTokenizer : public Tokenizer {
 public:
  HuggingFaceTokenizer(std::string contents, const Json& json, fs::path path)
      : contents_(std::move(contents)), path_(std::move(path)) {
    read_model(json.at("model"));
    read_added_tokens(json.value("added_tokens", Json::array()));
    list_pieces(json.at("model").value("byte_fallback", false));
    read_normalizer(json.value("normalizer", Json()));
    read_pre_tokenizer(json.value("pre_tokenizer", Json()));
  }

  int size() const override { return static_cast<int>(texts_.size()); }
  int32_t unknown_id() const override { return unknown_; }

  std::vector<int32_t> split(std::string_view text) const override {
    std::vector<int32_t> tokens;
    size_t start = 0;
    for (size_t at = 0; at < text.size();) {
      const auto added = std::find_if(added_.begin(), added_.end(), [&](const std::string& piece) {
        return text.substr(at).starts_with(piece);
      });
      if (added == added_.end()) {
        ++at;
        continue;
      }
      encode_plain(text.substr(start, at - start), start == 0, tokens);
      tokens.push_back(ids_.at(*added));
      start = at += added->size();
    }
    encode_plain(text.substr(start), start == 0, tokens);
    return tokens;
  }

  std::string piece(int32_t id) const override { return texts_.at(id); }

  // Added tokens that the model's own vocabulary lacks are inserted into it before the new pieces,
  // so that they keep their ids.
  std::unique_ptr<Tokenizer> extended(std::span<const char32_t> characters) const override {
    Json json = Json::parse(contents_);
    Json& vocabulary = json["model"]["vocab"];
    std::vector<std::string> pieces(size());
    for (const auto& [piece, id] : ids_) pieces[id] = piece;
    for (const char32_t character : characters) {
      if (!ids_.contains(to_utf8(character))) pieces.push_back(to_utf8(character));
    }
    double lowest = 0;
    if (vocabulary.is_array()) {
      for (const Json& scored : vocabulary) lowest = std::min(lowest, scored.at(1).get<double>());
      if (vocabulary.size() > texts_.size())
        vocabulary.erase(vocabulary.begin() + size(), vocabulary.end());
    }
    const auto put = [&](const std::string& piece, size_t id) {
      if (vocabulary.is_object()) vocabulary[piece] = id;
      if (vocabulary.is_array() && id == vocabulary.size())
        vocabulary.push_back(Json::array({piece, lowest}));
    };
    for (size_t id = 0; id < pieces.size(); ++id) put(pieces[id], id);
    for (Json& token : json["added_tokens"]) {
      if (token.at("id") < size()) continue;
      token["id"] = token["id"].get<size_t>() + pieces.size() - size();
      if (vocabulary.is_object() && vocabulary.contains(token["content"]))
        put(token["content"], token["id"]);
    }
    if (json["added_tokens"].is_null()) json.erase("added_tokens");
    return parse_hugging_face_tokenizer(json.dump(), path_);
  }

  void save(const fs::path& folder) const override {
    make_folder(folder);
    write_file(folder / kHuggingFaceFile, contents_);
  }

 private:
  [[noreturn]] void unsupported(std::string_view what) const { refuse_part(path_, what); }

  void read_model(const Json& model) {
    const std::string type = model.value("type", "");
    std::string unknown;
    if (type == "BPE") {
      for (const char* option : {"continuing_subword_prefix", "end_of_word_suffix", "dropout"}) {
        const Json value = model.value(option, Json());
        if (!value.is_null() && value != Json("") && value != 0) unsupported(option);
      }
      if (model.value("ignore_merges", false)) unsupported("ignore_merges");
      model.at("vocab").get_to(ids_);
      if (model.at("unk_token").is_string()) unknown = model.at("unk_token");
      fuse_unknown_ = model.value("fuse_unk", false);
      segment_ = byte_pair_segmenter(model.at("merges"));
    } else if (type == "Unigram") {
      const auto scored = model.at("vocab").get<std::vector<std::pair<std::string, float>>>();
      for (int32_t id = 0; id < std::ssize(scored); ++id) {
        ids_[scored[id].first] = id;
        if (model.at("unk_id") == id) unknown = scored[id].first;
      }
      segment_ = unigram_segmenter(scored);
      if (!segment_) unsupported("a vocabulary with empty or repeated pieces");
    } else {
      unsupported(fmt::format("the model type `{}`", type));
    }
    if (!ids_.contains(unknown)) unsupported("a vocabulary without an unknown token");
    unknown_ = ids_.at(unknown);
  }

  void read_added_tokens(const Json& tokens) {
    for (const Json& token : tokens) {
      const std::string piece = token.at("content");
      ids_[piece] = token.at("id");
      if (!piece.empty()) added_.push_back(piece);
      if (token.value("special", false)) special_.push_back(ids_[piece]);
    }
    std::stable_sort(added_.begin(), added_.end(),
                     [](const auto& a, const auto& b) { return a.size() > b.size(); });
  }

  // The vocabulary ends before the blank, which is `<blank>` or, in CTC models, a final `<pad>`.
  void list_pieces(bool byte_fallback) {
    auto count = static_cast<int32_t>(ids_.size());
    if (ids_.contains("<pad>") && ids_.at("<pad>") == count - 1) --count;
    if (ids_.contains("<blank>")) count = std::clamp(ids_.at("<blank>"), 0, count);
    const auto is_cut = [&](const std::string& piece) { return ids_.at(piece) >= count; };
    const size_t added_but_cut = std::erase_if(added_, is_cut);
    const size_t cut = std::erase_if(ids_, [&](const auto& item) { return item.second >= count; });
    if (cut > added_but_cut || unknown_ >= count) unsupported("pieces after the blank");

    texts_.resize(count);
    for (const auto& [piece, id] : ids_) {
      if (id < 0) unsupported("negative ids");
      if (std::find(special_.begin(), special_.end(), id) != special_.end()) continue;
      texts_[id] = with_spaces(piece);
    }
    texts_[unknown_] = kUnknownText;
    // Transformers sets byte_fallback even for vocabularies that have no byte pieces.
    for (int byte = 0; byte_fallback && byte < 256; ++byte) {
      if (const auto piece = ids_.find(fmt::format("<0x{:02X}>", byte)); piece != ids_.end()) {
        byte_ids_[static_cast<char>(byte)] = piece->second;
        texts_[piece->second] = static_cast<char>(byte);
      }
    }
  }

  // Input text is already in NFC with single spaces, so the Strip, NFC and space-collapsing Replace
  // steps can be ignored.
  void read_normalizer(const Json& normalizer) {
    if (normalizer.is_null()) return;
    const std::string type = normalizer.at("type");
    if (type == "Sequence") {
      for (const Json& step : normalizer.at("normalizers")) read_normalizer(step);
    } else if (type == "Precompiled") {
      rewrite_ = character_map(
          formats::from_base64(normalizer.at("precompiled_charsmap").get<std::string>()));
      if (!rewrite_) unsupported("this damaged Precompiled normalizer");
    } else if (type == "Replace") {
      const Json& content = normalizer.at("content");
      if (normalizer.at("pattern").value("Regex", "") != " {2,}" ||
          (content != " " && content != kWordStart)) {
        unsupported("the normalizer " + normalizer.dump());
      }
    } else if (type != "Strip" && type != "NFC") {
      unsupported(fmt::format("the normalizer `{}`", type));
    }
  }

  void read_pre_tokenizer(const Json& step) {
    if (!step.is_object() || step.at("type") != "Metaspace" ||
        step.at("replacement") != kWordStart || !step.value("split", true)) {
      unsupported("the pre-tokenizer " + step.dump());
    }
    const std::string scheme =
        step.value("prepend_scheme", step.value("add_prefix_space", true) ? "always" : "never");
    mark_first_word_ = scheme != "never";
    mark_after_added_ = scheme == "always";
  }

  // Encodes a stretch of text that contains no added tokens.
  void encode_plain(std::string_view text, bool is_first, std::vector<int32_t>& tokens) const {
    const std::string rewritten = rewrite_ ? rewrite_(text) : std::string(text);
    bool marked = rewritten.starts_with(' ') || (is_first ? mark_first_word_ : mark_after_added_);
    std::istringstream words(rewritten);
    for (std::string word; words >> word; marked = true) {
      if (marked) word.insert(0, kWordStart);
      bool after_unknown = false;
      for (const std::string& piece : segment_(word)) {
        const bool known = append_known(piece, tokens);
        if (!known && !(after_unknown && fuse_unknown_)) tokens.push_back(unknown_);
        after_unknown = !known;
      }
    }
  }

  bool append_known(const std::string& piece, std::vector<int32_t>& tokens) const {
    if (const auto known = ids_.find(piece); known != ids_.end()) {
      tokens.push_back(known->second);
      return true;
    }
    const auto has_piece = [&](char byte) { return byte_ids_.contains(byte); };
    if (!std::all_of(piece.begin(), piece.end(), has_piece)) return false;
    for (const char byte : piece) tokens.push_back(byte_ids_.at(byte));
    return true;
  }

  std::string contents_;
  fs::path path_;
  std::unordered_map<std::string, int32_t> ids_;
  std::unordered_map<char, int32_t> byte_ids_;
  std::vector<std::string> texts_;  // What each id decodes to.
  std::vector<std::string> added_;  // Pieces that are matched whole, the longest first.
  std::vector<int32_t> special_;    // Pieces that decode to nothing.
  int32_t unknown_ = 0;
  bool fuse_unknown_ = true;
  bool mark_first_word_ = true, mark_after_added_ = true;
  Rewrite rewrite_;
  Segment segment_;
};

}  // namespace

std::unique_ptr<Tokenizer> parse_hugging_face_tokenizer(std::string contents,
                                                        const fs::path& path) {
  try {
    const Json json = Json::parse(contents, [&](int depth, Json::parse_event_t, const Json&) {
      if (depth > kMaxDepth) refuse_part(path, "JSON nested this deep");
      return true;
    });
    if (ByteBpe::describes(json)) return std::make_unique<ByteBpe>(std::move(contents), json, path);
    return std::make_unique<HuggingFaceTokenizer>(std::move(contents), json, path);
  } catch (const Json::exception& error) {
    refuse("{}: this is not a whole Hugging Face tokenizer ({:.200}). Download it again.",
           path.string(), error.what());
  }
}

}  // namespace headroom::data
