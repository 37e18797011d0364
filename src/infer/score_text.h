#pragma once

#include <string>

#include "infer/score.h"

// Scores in words, for a terminal or a log.
namespace headroom::infer {

// "3.85%", or "none".
std::string percent(std::optional<double> rate);

// What `eval` prints. Its first line has the normalised WER.
std::string score_report(const SetScores& scores, scoring::Normalize how, int64_t skipped);

// A validation's line, and then one for each set if there are several.
std::vector<std::string> validation_lines(const SetScores& scores, const nn::Model& model);

}  // namespace headroom::infer
