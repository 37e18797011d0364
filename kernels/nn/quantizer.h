#pragma once

#include "kernels/types.h"

// Product quantisation by Gumbel-softmax (Jang et al., 2017).
namespace headroom::kernels {

// A frame has a score for each entry of each codebook.
struct CodeScores {
  Ragged frames;
  int codebooks, entries;
  Pointer values;  // [frames, codebooks, entries]
};

struct AddGumbelNoise {
  CodeScores scores;
  const RandomKey* utterance_keys;
  uint64_t site;
  Pointer noisy;
};

// The first of each codebook's best entries.
struct ChooseCodes {
  CodeScores scores;
  int32_t* codes;  // [frames, codebooks]
};

// y = softmax(scores / temperature) or, with codes, their one-hot form.
// With dy, y is the softmax's gradient instead.
struct CodeWeights {
  CodeScores scores;
  const float* temperatures;  // [utterances]
  const int32_t* codes;
  Pointer dy, y;
};

// The share of the entries that a group's masked frames leave unused:
// 1 - (sum over codebooks of the perplexity of the mean softmax) / (codebooks * entries).
struct Diversity {
  CodeScores scores;
  Ragged groups;  // Its rows are utterances.
  const int32_t* mask;
  Pointer normalizers;  // wide [frames, codebooks]
  Pointer slopes;       // wide [groups, codebooks, entries]: in one frame's softmax
};

struct DiversityForward {
  Diversity diversity;
  Pointer counts;  // wide [groups], workspace
  Pointer unused;  // wide [utterances]: each gets its group's
};

struct DiversityBackward {
  Diversity diversity;
  Pointer dunused, dscores;
};

}  // namespace headroom::kernels
