#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "infer/scoring/score_config.h"

namespace headroom::scoring {

using Normalize = ScoreConfig::Normalize;

// As score.normalize spells it.
std::string_view name_of(Normalize how);
// kNone for any other text.
Normalize normalize_named(std::string_view name);

// The words of a reference and of its hypothesis, rewritten alike. docs/scoring.md has the rules.
struct ComparedWords {
  ComparedWords(std::string_view reference_text, std::string_view hypothesis_text, Normalize how);

  std::vector<std::string> reference, hypothesis;
};

// The text whose characters the CER counts. Unless `how` is kNone, scripts without spaces get none.
std::string text_of(const std::vector<std::string>& words, Normalize how);

}  // namespace headroom::scoring
