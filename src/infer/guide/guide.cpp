#include "infer/guide/guide.h"

#include <map>
#include <set>
#include <sstream>

#include "base/bad_input.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"
#include "infer/scoring/scripts.h"
#include "io/text_file.h"

namespace headroom::infer {
namespace {

constexpr int64_t kMostHotWordBytes = 4 * kMiB;

// In lower case, with no punctuation but apostrophes, and with a space before each character of a
// script that has none.
std::string as_matched(const std::string& text) {
  if (!is_utf8(text)) return text;  // A part of a character.
  std::string result;
  for (char32_t character : code_points(in_lower_case(text))) {
    if (character == U'ς') character = U'σ';
    if (character == U'’') character = U'\'';
    const bool is_mark = scoring::is_combining_mark(character);
    if (scoring::is_unspaced(character) && !is_mark) result += ' ';
    if (is_mark || scoring::is_letter_or_number(character) || character == U' ' ||
        character == U'\'')
      result += to_utf8(character);
  }
  return result;
}

std::vector<std::string> read_hot_words(const fs::path& path) {
  std::vector<std::string> phrases;
  if (path.empty()) return phrases;
  io::TextFile file(path);
  int64_t bytes = 0;
  while (const std::optional<io::Line> line = file.next_filled_line()) {
    bytes += std::ssize(line->text);
    if (bytes > kMostHotWordBytes || !is_utf8(line->text)) {
      refuse("{}:{}: hot words must be UTF-8 text of at most {}. Check the file.", path.string(),
             line->number, format_bytes(kMostHotWordBytes));
    }
    const std::string phrase = normalize_text(as_matched(normalize_text(line->text)));
    if (!phrase.empty()) phrases.push_back(phrase);
  }
  if (phrases.empty()) refuse("{}: it has no hot words. Put one on each line.", path.string());
  return phrases;
}

bool is_markup(const std::string& word) { return word.starts_with('<') && word.ends_with('>'); }

}  // namespace

void GuideConfig::declare(Schema& schema) {
  schema.add("decode.lm", arpa, "An n-gram model of words, as an ARPA file");
  schema.add("decode.lm_weight", weight, {0, 100}, "The factor on its natural log-probabilities");
  schema.add("decode.word_bonus", word_bonus, {-100, 100},
             "With decode.lm, this is added to the score for each word");
  schema.add(
      "decode.unknown_penalty", unknown_penalty, {0, 1000},
      "Taken off for a word that decode.lm lacks, and a quarter as much for each of its bytes");
  schema.add("decode.hot_words", hot_words, "A file with a word or phrase to favour on each line");
  schema.add("decode.hot_word_bonus", hot_word_bonus, {0, 100},
             "Added to the score for each character of a hot word");
}

GuideTables::GuideTables(const GuideConfig& config, const data::Tokenizer& tokenizer)
    : config_(config) {
  const std::vector<std::string> hot_words = read_hot_words(config.hot_words);
  if (!config.arpa.empty()) model_.emplace(config.arpa);
  spell_words(hot_words);
  if (!hot_words.empty()) add_hot_words(hot_words);

  std::set<char32_t> spelled = {U' '};
  // The blank comes last, and spells nothing.
  for (int token = 0; token <= tokenizer.size(); ++token) {
    const std::string piece = token < tokenizer.size() ? as_matched(tokenizer.piece(token)) : "";
    for (const char32_t character : code_points(piece)) spelled.insert(character);
    piece_bytes_.insert(piece_bytes_.end(), piece.begin(), piece.end());
    piece_starts_.push_back(static_cast<int32_t>(piece_bytes_.size()));
  }
  // A tokenizer with parts of characters can spell anything.
  const auto can_spell = [&](const std::string& text) {
    return spelled.contains(U'\uFFFD') ||
           std::ranges::all_of(code_points(text),
                               [&](char32_t each) { return spelled.contains(each); });
  };
  if (const auto strange = std::ranges::find_if_not(hot_words, can_spell);
      strange != hot_words.end())
    log::warn("this model cannot spell some hot words, such as `{:.60}`", printable(*strange));
  const auto is_usable = [&](const auto& word) {
    const std::string text = as_matched(word.first);
    return !is_markup(word.first) && !text.empty() && can_spell(text);
  };
  if (model_ && std::ranges::none_of(model_->words, is_usable))
    refuse(
        "{}: this model can spell none of its words. Give an n-gram model of words, in the model's "
        "language.",
        config.arpa.string());
}

void GuideTables::spell_words(const std::vector<std::string>& hot_words) {
  if (!model_) return;
  std::map<std::string, int32_t> words;
  for (const auto& [word, id] : model_->words) {
    if (is_markup(word)) continue;
    int32_t& kept = words.emplace(trim(as_matched(to_nfc(word))), id).first->second;
    if (std::pair(model_->unigram(id), id) > std::pair(model_->unigram(kept), kept)) kept = id;
  }
  // A hot word that the model lacks has the score of <unk>, but no penalty.
  for (const std::string& phrase : hot_words) {
    std::istringstream stream(phrase);
    for (std::string word; stream >> word;) words.emplace(word, model_->unknown_word);
  }
  int64_t bytes = 0;
  for (const auto& [word, id] : words) bytes += std::ssize(word);
  spellings_ = TreeBuilder<kernels::Spelling>(bytes);
  for (const auto& [word, id] : words) {
    const float score = model_->unigram(id);
    int32_t node = kernels::kRoot;
    for (const unsigned char byte : word) {
      const auto [child, is_new] = spellings_.add(node, byte);
      spellings_[child].best = is_new ? score : std::max(spellings_[child].best, score);
      node = child;
    }
    if (node != kernels::kRoot) spellings_[node].word = id;
  }
}

// The tree grows one depth at a time, since a node's suffix needs all the shorter nodes.
void GuideTables::add_hot_words(const std::vector<std::string>& hot_words) {
  struct Growing {
    std::string text;
    int32_t node = kernels::kRoot;
  };
  std::vector<Growing> growing;
  std::set<std::string, std::less<>> whole;
  int64_t bytes = 0;
  for (const std::string& phrase : hot_words) {
    growing.push_back({*whole.insert(" " + phrase + " ").first});
    bytes += std::ssize(growing.back().text);
  }
  hot_words_ = TreeBuilder<kernels::HotPrefix>(bytes);
  for (size_t depth = 0; !growing.empty(); ++depth) {
    for (auto& [text, node] : growing) {
      const auto byte = static_cast<unsigned char>(text[depth]);
      const int32_t parent = node;
      bool is_new = false;
      std::tie(node, is_new) = hot_words_.add(parent, byte);
      if (!is_new) continue;
      hot_words_.link_to_suffix(node);
      const bool begins_character = byte != ' ' && (byte & 0xC0) != 0x80;
      kernels::HotPrefix& prefix = hot_words_[node];
      prefix.lent = (parent >= 0 ? hot_words_[parent].lent : 0) +
                    static_cast<float>(begins_character ? config_.hot_word_bonus : 0);
      if (byte == ' ' && whole.contains(std::string_view(text).substr(0, depth + 1))) {
        prefix.earned = std::exchange(prefix.lent, 0);
      } else if (prefix.suffix >= 0) {
        prefix.earned = hot_words_[prefix.suffix].earned;  // One hot word ends inside another.
      }
    }
    std::erase_if(growing, [&](const Growing& each) { return each.text.size() == depth + 1; });
  }
}

kernels::SearchGuide GuideTables::guide() const {
  kernels::SearchGuide guide{.piece_starts = piece_starts_.data(),
                             .piece_bytes = piece_bytes_.data(),
                             .spellings = spellings_.tree(),
                             .weight = static_cast<float>(config_.weight),
                             .word_bonus = static_cast<float>(config_.word_bonus),
                             .unknown_penalty = static_cast<float>(config_.unknown_penalty),
                             .hot_words = hot_words_.tree()};
  if (!model_) return guide;
  guide.ngrams = model_->ngrams.tree();
  guide.first_context = model_->first_context;
  guide.end_word = model_->end_word;
  guide.unknown_word = model_->unknown_word;
  return guide;
}

template <class Visit>
void DeviceGuide::for_each_table(const Visit& visit) {
  const auto offer = [&](auto*& items, size_t count) {
    if (count > 0) visit(items, static_cast<int64_t>(count * sizeof *items));
  };
  offer(guide_.piece_starts, tables_->piece_starts_.size());
  offer(guide_.piece_bytes, tables_->piece_bytes_.size());
  offer(guide_.ngrams.nodes, guide_.ngrams.size);
  offer(guide_.spellings.nodes, guide_.spellings.size);
  offer(guide_.hot_words.nodes, guide_.hot_words.size);
}

DeviceGuide::DeviceGuide(GuideTables tables)
    : tables_(std::make_unique<GuideTables>(std::move(tables))), guide_(tables_->guide()) {
  for_each_table([&](const void* items, int64_t bytes) {
    bytes_ += bytes;
    fingerprint_ = checksum(items, bytes, fingerprint_);
  });
}

void DeviceGuide::move_to(Device& device) {
  if (device.kind() == DeviceKind::kCpu) return;
  for_each_table([&]<class Item>(const Item*& items, int64_t bytes) {
    const Pointer copy = memory_.emplace_back(device.allocate(bytes)).data();
    device.upload(copy, items, bytes);
    items = copy.as<Item>();
  });
  tables_.reset();
}

}  // namespace headroom::infer
