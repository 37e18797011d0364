#include "families/whisper/transformers_tokenizer.h"

#include <map>

#include "data/text/byte_pairs.h"
#include "data/text/hugging_face.h"
#include "families/whisper/tokens.h"
#include "formats/json_file.h"
#include "interop/transformers/config.h"
#include "io/names.h"
#include "io/text_file.h"

namespace headroom::whisper {
namespace {

using nlohmann::json;

// What a folder's files say, in whichever form.
struct TokenizerFiles {
  explicit TokenizerFiles(const fs::path& folder) {
    if (io::exists(folder / data::kHuggingFaceFile)) {
      path = folder / data::kHuggingFaceFile;
      read_whole_file();
    } else if (io::exists(folder / "vocab.json")) {
      path = folder / "vocab.json";
      read_parts(folder);
    } else {
      refuse(
          "{}: this folder has no tokenizer.json or vocab.json. Copy the tokenizer's files here "
          "from the model that it was trained from.",
          folder.string());
    }
    if (const fs::path file = folder / "tokenizer_config.json"; io::exists(file)) {
      with_json_file(file, "the tokenizer's config", [&](const json& config) {
        adds_space = config.value("add_prefix_space", json()) == true;
        const json listed = config.value("added_tokens_decoder", json::object());
        for (const auto& token : listed.items()) add(json::parse(token.key()), token.value());
      });
    }
  }

  int id_of(const std::string& text) const {
    for (const auto& [id, token] : added) {
      if (token.text == text) return id;
    }
    if (pieces.contains(text)) return pieces.at(text);
    refuse("{}: this tokenizer has no {}, so it is not Whisper's. Use the model's own.",
           path.string(), text);
  }

  fs::path path;
  std::map<std::string, int> pieces;
  json merges = json::array();
  std::map<int, data::ControlToken> added;
  bool adds_space = false;

 private:
  void add(int id, const json& token) {
    added[id] = {token.at("content"), !token.value("special", false)};
  }

  void read_whole_file() {
    with_json_file(path, "the tokenizer", [&](const json& file) {
      file.at("model").at("vocab").get_to(pieces);
      for (const json& merge : file.at("model").at("merges")) {
        const auto [left, right] = data::merge_of(merge);
        merges.push_back(fmt::format("{} {}", left, right));
      }
      for (const json& token : file.at("added_tokens")) add(token.at("id"), token);
    });
  }

  void read_parts(const fs::path& folder) {
    with_json_file(path, "the vocabulary", [&](const json& ids) { ids.get_to(pieces); });
    io::TextFile file(folder / "merges.txt");
    while (const std::optional<io::Line> line = file.next_line()) {
      if (!line->text.empty() && !line->text.starts_with("#version")) merges.push_back(line->text);
    }
    if (!io::exists(folder / "added_tokens.json")) return;
    with_json_file(folder / "added_tokens.json", "the added tokens", [&](const json& ids) {
      for (const auto& token : ids.items()) added[token.value()] = {token.key(), true};
    });
  }
};

bool looks_like_timestamp(const std::string& text) {
  return text.starts_with("<|") && text.find_first_not_of("<|>.0123456789") == std::string::npos;
}

void count_control_tokens(const TokenizerFiles& files, int vocabulary, Config& config) {
  const int first_timestamp = files.id_of(kNoTimestampsToken) + 1;
  config.languages = files.id_of(kTranslateToken) - files.id_of(kStartToken) - 1;
  // The timestamps go on to the first token of another kind.
  int end = vocabulary;
  for (const auto& [id, token] : files.added) {
    if (id >= first_timestamp && !looks_like_timestamp(token.text)) end = std::min(end, id);
  }
  config.timestamp_tokens = end - first_timestamp;
  config.added_tokens = vocabulary - end;

  const Tokens tokens(config, vocabulary);
  if (config.languages < 1 || config.languages > kLanguageCount || config.timestamp_tokens < 0 ||
      tokens.end != files.id_of(kEndToken) || tokens.transcribe != files.id_of(kTranscribeToken)) {
    refuse(
        "{}: the control tokens are not in Whisper's order, within the model's {} tokens. Check "
        "that the tokenizer and the model belong together.",
        files.path.string(), vocabulary);
  }
}

}  // namespace

std::unique_ptr<data::ByteBpe> read_transformers_tokenizer(const fs::path& model, int vocabulary,
                                                           Config& config) {
  TokenizerFiles files(interop::folder_with(model, {data::kHuggingFaceFile, "vocab.json"}));
  count_control_tokens(files, vocabulary, config);
  const int end = Tokens(config, vocabulary).end;
  std::erase_if(files.pieces, [&](const auto& piece) { return piece.second >= end; });
  if (std::ssize(files.pieces) != end) {
    refuse("{}: it has {} pieces of text, and their ids end at {}. Download it again.",
           files.path.string(), files.pieces.size(), end);
  }
  std::vector<data::ControlToken> controls = control_tokens(config);
  for (int id = vocabulary - config.added_tokens; id < vocabulary; ++id) {
    const auto found = files.added.find(id);
    controls.push_back(found != files.added.end()
                           ? found->second
                           : data::ControlToken{fmt::format("<|unused{}|>", id)});
  }
  json file = data::ByteBpe::file_of(files.pieces, std::move(files.merges), controls);
  file["pre_tokenizer"]["add_prefix_space"] = files.adds_space;
  return std::make_unique<data::ByteBpe>(file, files.path);
}

void write_transformers_tokenizer(const data::ByteBpe& tokenizer, const fs::path& folder) {
  json file = json::parse(tokenizer.contents());
  json listed = json::object(), ids = json::object(), special = json::array();
  for (json token : file.at("added_tokens")) {
    if (token.value("special", false)) special.push_back(token.at("content"));
    ids[token.at("content").get<std::string>()] = token.at("id");
    const std::string id = token.at("id").dump();
    token.erase("id");
    listed[id] = token;
  }
  std::string merges = "#version: 0.2\n";
  for (const json& merge : file.at("model").at("merges")) {
    const auto [left, right] = data::merge_of(merge);
    merges += fmt::format("{} {}\n", left, right);
  }
  file["model"]["vocab"][kEndToken] = ids.at(kEndToken);

  // What the tokenizer puts around a text, until it is given a language.
  json around = {{"type", "TemplateProcessing"}};
  for (const std::string part : {kStartToken, kNoTimestampsToken, "A", kEndToken}) {
    around["single"].push_back(
        {{part == "A" ? "Sequence" : "SpecialToken", {{"id", part}, {"type_id", 0}}}});
    if (part != "A")
      around["special_tokens"][part] = {{"id", part}, {"ids", {ids.at(part)}}, {"tokens", {part}}};
  }
  around["pair"] = around["single"];
  file["post_processor"] = around;

  write_json(folder / data::kHuggingFaceFile, file);
  write_json(folder / "vocab.json", file["model"]["vocab"]);
  write_file(folder / "merges.txt", merges);
  write_json(folder / "added_tokens.json", ids);
  write_json(folder / "tokenizer_config.json",
             json{{"tokenizer_class", "WhisperTokenizer"},
                  {"processor_class", "WhisperProcessor"},
                  {"add_prefix_space", file.at("pre_tokenizer").value("add_prefix_space", true)},
                  {"bos_token", kEndToken},
                  {"eos_token", kEndToken},
                  {"pad_token", kEndToken},
                  {"unk_token", kEndToken},
                  {"additional_special_tokens", special},
                  {"added_tokens_decoder", listed},
                  {"clean_up_tokenization_spaces", false}});
}

}  // namespace headroom::whisper
