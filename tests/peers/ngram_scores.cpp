// ngram_scores ARPA: for each line of standard input, prints the base-10 log-probability of each
// word and of the sentence's end, for ngrams.py.
#include <iostream>
#include <iterator>
#include <numbers>
#include <sstream>

#include "base/error.h"
#include "infer/guide/ngram_model.h"

int main(int argc, char** argv) try {
  if (argc != 2) headroom::refuse("give an ARPA file.");
  const headroom::infer::NgramModel model(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    const std::vector<std::string> sentence(std::istream_iterator<std::string>{words}, {});
    for (const float score : model.scores(sentence)) fmt::print("{} ", score / std::numbers::ln10);
    fmt::print("\n");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
