#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "infer/scoring/score_config.h"

namespace headroom::scoring {

using Normalize = ScoreConfig::Normalize;

// Returns the value as score.normalize spells it.
std::string_view name_of(Normalize how);
// The inverse of name_of(). An unknown name gives kNone.
Normalize normalize_named(std::string_view name);

// The words of a reference and of its hypothesis, rewritten alike. docs/scoring.md has the rules.
struct ComparedWords {
  ComparedWords(std::string_view reference_text, std::string_view hypothesis_text, Normalize how);

  std::vector<std::string> reference, hypothesis;
};

// Joins words into the text whose characters the CER counts. Unless `how` is kNone, no space is put
// next to a word of a script that is written without spaces.
std::string text_of(const std::vector<std::string>& words, Normalize how);

}  // namespace headroom::scoring
