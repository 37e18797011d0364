#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/text/character_counts.h"
#include "formats/schema.h"
#include "io/files.h"

namespace headroom::data {

// Keys `tokenizer.*`.
struct TokenizerConfig {
  enum class Kind { kCharacter, kUnigram, kBpe };
  enum class Change { kAuto, kKeep, kExtend, kReplace };

  Kind kind = Kind::kCharacter;
  int vocabulary = 1024;          // The maximum size of a unigram or BPE vocabulary.
  fs::path path;                  // A tokenizer to load, instead of training one.
  Change change = Change::kAuto;  // How to change the vocabulary of model.init.

  void declare(Schema& schema);
};

// What the unknown piece decodes to.
inline constexpr std::string_view kUnknownText = "⁇";

// Thread-safe.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  // The number of pieces, without the blank. A model's blank has the id size().
  virtual int size() const = 0;
  // The piece that stands for characters that the tokenizer lacks.
  virtual int32_t unknown_id() const = 0;

  // `text` must be the result of normalize_text(). If the vocabulary has a character only in
  // another Unicode form, such as a Hangul syllable as its jamo, that form is used.
  std::vector<int32_t> encode(std::string_view text) const;
  // Returns normalised text. Skips ids that are not pieces, such as the blank's.
  virtual std::string decode(std::span<const int32_t> tokens) const;

  // The piece's text, with a leading space if it starts a word. Empty for a piece that decodes to
  // nothing.
  virtual std::string piece(int32_t id) const = 0;
  // Returns a copy with a new piece appended for each of these characters. Existing pieces keep
  // their ids.
  virtual std::unique_ptr<Tokenizer> extended(std::span<const char32_t> characters) const = 0;

  // Writes one file into the folder, creating the folder if need be.
  virtual void save(const fs::path& folder) const = 0;

 protected:
  // Tokenizes the text without trying other Unicode forms. Unknown characters give unknown_id(),
  // even if that is -1.
  virtual std::vector<int32_t> split(std::string_view text) const = 0;

 private:
  std::string in_own_form(std::string_view text) const;

  mutable std::once_flag forms_are_known_;
  // Maps the NFC form of a character, where the vocabulary lacks that form, to the form that the
  // vocabulary has.
  mutable std::map<std::string, std::string> own_forms_;
};

bool same_pieces(const Tokenizer& one, const Tokenizer& other);

// Takes what save() wrote, a SentencePiece model, a Hugging Face tokenizer.json, or the folder of
// any of them.
std::unique_ptr<Tokenizer> load_tokenizer(const fs::path& file_or_folder);

// Counts the characters of some texts that a tokenizer lacks or drops.
class UnknownCharacters {
 public:
  explicit UnknownCharacters(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  void add(std::string_view text);
  std::vector<CharacterCount> sorted() const { return counts_.sorted(); }  // The commonest first.
  int64_t total() const { return counts_.total(); }
  int64_t seen() const { return seen_; }  // All the characters, known or not.

 private:
  const Tokenizer& tokenizer_;
  std::unordered_map<char32_t, bool> is_lacked_alone_;
  CharacterCounts counts_;
  int64_t seen_ = 0;
};

}  // namespace headroom::data
