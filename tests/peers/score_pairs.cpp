// usage: score_pairs basic|english|none
// For error_rates.py: reads a line of JSON with `text` and `hypothesis`, and prints their counts.
#include <iostream>

#include "formats/json.h"
#include "infer/scoring/error_rate.h"

int main(int count, char** arguments) try {
  namespace scoring = headroom::scoring;
  const scoring::Normalize how = scoring::normalize_named(count > 1 ? arguments[1] : "");
  for (std::string line; std::getline(std::cin, line);) {
    const auto pair = nlohmann::json::parse(line);
    const std::string text = pair.at("text"), hypothesis = pair.at("hypothesis");
    const scoring::ErrorCounts counts = scoring::Tally::of(text, hypothesis, how).normalized;
    std::cout << nlohmann::json{{"words", counts.words},
                                {"substitutions", counts.substitutions},
                                {"deletions", counts.deletions},
                                {"insertions", counts.insertions},
                                {"character_errors", counts.character_errors}}
              << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
