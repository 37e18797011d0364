#include "data/text/byte_bpe.h"

#include <unicode/regex.h>
#include <unicode/utext.h>

#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"
#include "data/text/byte_pairs.h"
#include "data/text/hugging_face.h"

namespace headroom::data {
namespace {

using Json = nlohmann::json;

// Merging takes time in the square of a word's length, and no language has words this long.
constexpr size_t kLongestWordBytes = 2048;
constexpr size_t kMostIds = 1 << 20;

// The character that stands for each byte in a tokenizer's files. Visible Latin-1 stands for
// itself, and the other bytes take the characters from U+0100 on.
const std::u32string& byte_stand_ins() {
  static const std::u32string all = [] {
    std::u32string characters;
    for (char32_t byte = 0, next = ByteBpe::kBytes; byte < ByteBpe::kBytes; ++byte) {
      const bool is_visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      characters += is_visible ? byte : next++;
    }
    return characters;
  }();
  return all;
}

void require_success(UErrorCode status) {
  if (U_FAILURE(status) != 0) fail("cannot split a transcript into words: {}", u_errorName(status));
}

// GPT-2's words, in stand-ins. No piece spans two of them.
std::vector<std::string> words_for_merging(std::string_view text) {
  static const std::unique_ptr<const icu::RegexPattern> pattern = [] {
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<const icu::RegexPattern> compiled(icu::RegexPattern::compile(
        uR"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)", 0, status));
    require_success(status);
    return compiled;
  }();
  UErrorCode status = U_ZERO_ERROR;
  const char* const bytes = text.data();
  const icu::LocalUTextPointer input(utext_openUTF8(nullptr, bytes, std::ssize(text), &status));
  const std::unique_ptr<icu::RegexMatcher> matcher(pattern->matcher(status));
  require_success(status);
  matcher->reset(input.getAlias());

  std::vector<std::string> words;
  while (matcher->find(status) != 0) {
    const int64_t first = matcher->start64(status), end = matcher->end64(status);
    for (int64_t i = first; i < end; ++i) {
      if ((i - first) % kLongestWordBytes == 0) words.emplace_back();
      words.back() += to_utf8(byte_stand_ins()[static_cast<unsigned char>(text[i])]);
    }
  }
  require_success(status);
  return words;
}

[[noreturn]] void refuse_byte_bpe(const fs::path& path, std::string_view what) {
  refuse(
      "{}: headroom cannot use a ByteLevel tokenizer with {:.200}. Use the model's original one.",
      path.string(), what);
}

void put_piece(std::vector<std::string>& pieces, int id, std::string piece, const fs::path& path) {
  if (static_cast<size_t>(id) >= kMostIds) refuse_byte_bpe(path, fmt::format("the id {}", id));
  if (id >= std::ssize(pieces)) pieces.resize(id + 1);
  pieces[id] = std::move(piece);
}

}  // namespace

bool ByteBpe::describes(const Json& file) {
  const Json step = file.value("pre_tokenizer", Json());
  return step.is_object() && step.value("type", "") == "ByteLevel";
}

Json ByteBpe::file_of(Json vocabulary, Json merges, const std::vector<ControlToken>& controls) {
  Json added = Json::array();
  for (const ControlToken& token : controls) {
    added.push_back({{"id", vocabulary.size() + added.size()},
                     {"content", token.text},
                     {"single_word", false},
                     {"lstrip", false},
                     {"rstrip", false},
                     {"normalized", token.is_written},
                     {"special", !token.is_written}});
  }
  const Json byte_level = {{"type", "ByteLevel"},
                           {"add_prefix_space", false},
                           {"trim_offsets", true},
                           {"use_regex", true}};
  return {{"version", "1.0"},
          {"added_tokens", std::move(added)},
          {"pre_tokenizer", byte_level},
          {"decoder", byte_level},
          {"model",
           {{"type", "BPE"}, {"vocab", std::move(vocabulary)}, {"merges", std::move(merges)}}}};
}

std::unique_ptr<ByteBpe> ByteBpe::learn(const std::vector<std::string>& sentences, int pieces,
                                        const std::vector<ControlToken>& controls) {
  std::map<std::string, int64_t> word_counts;
  for (const std::string& sentence : sentences) {
    for (const std::string& word : words_for_merging(sentence)) ++word_counts[word];
  }
  Json vocabulary = Json::object(), merges = Json::array();
  const auto add = [&](const std::string& piece) { vocabulary.emplace(piece, vocabulary.size()); };
  for (const char32_t stand_in : byte_stand_ins()) add(to_utf8(stand_in));
  for (const auto& [left, right] : learn_merges(word_counts, pieces - kBytes)) {
    merges.push_back(fmt::format("{} {}", left, right));
    add(left + right);
  }
  return std::make_unique<ByteBpe>(file_of(std::move(vocabulary), std::move(merges), controls), "");
}

ByteBpe::ByteBpe(std::string contents, const Json& file, const fs::path& path)
    : contents_(std::move(contents)),
      adds_space_(file.at("pre_tokenizer").value("add_prefix_space", true)) {
  if (!file.value("normalizer", Json()).is_null()) refuse_byte_bpe(path, "a normalizer");
  if (!file.at("pre_tokenizer").value("use_regex", true)) refuse_byte_bpe(path, "use_regex off");
  read_model(file.at("model"), path);
  read_added_tokens(file.value("added_tokens", Json::array()), path);
}

void ByteBpe::read_model(const Json& model, const fs::path& path) {
  if (model.value("type", "") != "BPE") refuse_byte_bpe(path, "a model other than BPE");
  for (const char* option :
       {"continuing_subword_prefix", "end_of_word_suffix", "dropout", "ignore_merges"}) {
    const Json value = model.value(option, Json());
    if (!value.is_null() && value != Json("") && value != 0 && value != false)
      refuse_byte_bpe(path, option);
  }
  model.at("vocab").get_to(ids_);
  for (const auto& [spelling, id] : ids_) {
    std::string bytes;
    for (const char32_t character : code_points(spelling))
      bytes += static_cast<char>(byte_stand_ins().find(character));
    put_piece(bytes_, id, std::move(bytes), path);
  }
  for (const char32_t stand_in : byte_stand_ins()) {
    if (!ids_.contains(to_utf8(stand_in))) refuse_byte_bpe(path, "fewer than all 256 bytes");
  }
  for (const Json& merge : model.at("merges")) {
    const auto [left, right] = merge_of(merge);
    if (!ids_.contains(left + right)) refuse_byte_bpe(path, "a merge that gives no piece");
  }
  segment_ = byte_pair_segmenter(model.at("merges"));
}

void ByteBpe::read_added_tokens(const Json& tokens, const fs::path& path) {
  for (const Json& token : tokens) {
    const std::string text = token.at("content");
    const bool is_special = token.value("special", false);
    const bool is_control = is_special || (text.starts_with("<|") && text.ends_with("|>"));
    put_piece(bytes_, added_[text] = token.at("id"), is_control ? "" : text, path);
    if (is_special || text.empty()) continue;
    written_.insert(text);
    written_lengths_.insert(text.size());
    if (written_starts_.find(text.front()) == std::string::npos) written_starts_ += text.front();
  }
}

int32_t ByteBpe::id_of(const std::string& added) const {
  const auto found = added_.find(added);
  return found == added_.end() ? -1 : found->second;
}

std::vector<int32_t> ByteBpe::split(std::string_view text) const {
  std::vector<int32_t> tokens;
  size_t start = 0;
  for (size_t at = 0; (at = text.find_first_of(written_starts_, at)) != std::string_view::npos;) {
    const auto length = std::ranges::find_if(
        written_lengths_, [&](size_t each) { return written_.contains(text.substr(at, each)); });
    if (length == written_lengths_.end()) {
      ++at;
      continue;
    }
    const std::string added(text.substr(at, *length));
    split_plain(std::string(text.substr(start, at - start)), tokens);
    tokens.push_back(added_.at(added));
    start = at += added.size();
  }
  split_plain(std::string(text.substr(start)), tokens);
  return tokens;
}

void ByteBpe::split_plain(std::string text, std::vector<int32_t>& tokens) const {
  if (text.empty()) return;
  if (adds_space_ && text.front() != ' ') text.insert(0, " ");
  for (const std::string& word : words_for_merging(text)) {
    for (const std::string& piece : segment_(word)) tokens.push_back(ids_.at(piece));
  }
}

// It lacks no character.
std::unique_ptr<Tokenizer> ByteBpe::extended(std::span<const char32_t> /*characters*/) const {
  return parse_hugging_face_tokenizer(contents_, "");
}

void ByteBpe::save(const fs::path& folder) const {
  make_folder(folder);
  write_file(folder / kHuggingFaceFile, contents_);
}

}  // namespace headroom::data
