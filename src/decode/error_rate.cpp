#include "decode/error_rate.h"

#include <iterator>
#include <sstream>

#include "base/text.h"
#include "data/unicode.h"

namespace headroom::decode {
namespace {

double ratio(int64_t errors, int64_t total) {
  return static_cast<double>(errors) / static_cast<double>(std::max<int64_t>(total, 1));
}

}  // namespace

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream(data::normalize_text(text));
  return {std::istream_iterator<std::string>(stream), {}};
}

ErrorCounts ErrorCounts::of(std::string_view reference, std::string_view hypothesis) {
  const std::string wanted = data::normalize_text(reference);
  const std::string found = data::normalize_text(hypothesis);
  const std::vector<std::string> words = words_of(wanted);
  const std::vector<char32_t> characters = data::code_points(wanted);
  return {static_cast<int64_t>(edit_distance(words, words_of(found))), std::ssize(words),
          static_cast<int64_t>(edit_distance(characters, data::code_points(found))),
          std::ssize(characters)};
}

ErrorCounts& ErrorCounts::operator+=(const ErrorCounts& other) {
  word_errors += other.word_errors;
  words += other.words;
  character_errors += other.character_errors;
  characters += other.characters;
  return *this;
}

double ErrorCounts::wer() const { return ratio(word_errors, words); }
double ErrorCounts::cer() const { return ratio(character_errors, characters); }

}  // namespace headroom::decode
