#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "data/text/sentence_piece.h"
#include "formats/json.h"

// Byte-pair encoding (Sennrich et al., 2016), with the merges of a Hugging Face tokenizer.json.
namespace headroom::data {

using Merge = std::pair<std::string, std::string>;

// A file has a merge as a pair, or as one text with a space in it.
Merge merge_of(const nlohmann::json& written);

// Repeatedly merges the adjacent pair of pieces that comes first in `merges`, until no listed pair
// is left.
Segment byte_pair_segmenter(const nlohmann::json& merges);

// Merges the commonest pair of pieces in these words, up to `most` times. It stops when no pair
// occurs twice.
std::vector<Merge> learn_merges(const std::map<std::string, int64_t>& word_counts, int most);

}  // namespace headroom::data
