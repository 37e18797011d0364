#pragma once

#include "kernels/types.h"

// Product quantisation by Gumbel-softmax (Jang et al., 2017).
namespace headroom::kernels {

// A frame has a score for each entry of each codebook.
struct CodeScores {
  Ragged frames;
  int codebooks, entries;
  Pointer values;  // [frames, codebooks, entries]

  int64_t size() const { return area(frames.rows, codebooks) * entries; }
};

struct AddGumbelNoise {
  CodeScores scores;
  const RandomKey* utterance_keys;
  uint64_t site;
  Pointer noisy;

  Traffic traffic() const { return {2 * scores.size()}; }
};

// Picks each codebook's highest-scoring entry. A tie goes to the lowest index.
struct ChooseCodes {
  CodeScores scores;
  int32_t* codes;  // [frames, codebooks]

  Traffic traffic() const { return {scores.size()}; }
};

// y = softmax(scores / temperature), or the one-hot form of `codes` if those are given. If dy is
// given, y receives the gradient of the scores through the softmax instead.
struct CodeWeights {
  CodeScores scores;
  const float* temperatures;  // [utterances]
  const int32_t* codes;
  Pointer dy, y;

  Traffic traffic() const { return {scores.size() * (2 + one_if(dy))}; }
};

// The share of the entries that a group's masked frames leave unused:
// 1 - (sum over codebooks of the perplexity of the mean softmax) / (codebooks * entries).
struct Diversity {
  CodeScores scores;
  Ragged groups;  // Partitions the utterances into groups.
  const int32_t* mask;
  Pointer normalizers;  // wide [frames, codebooks]
  // wide [groups, codebooks, entries]: the derivative of the unused share with respect to one
  // masked frame's softmax.
  Pointer slopes;
};

struct DiversityForward {
  Diversity diversity;
  Pointer counts;  // wide [groups], workspace
  Pointer unused;  // wide [utterances]: the unused share of each utterance's group

  Traffic traffic() const { return {2 * diversity.scores.size()}; }
};

struct DiversityBackward {
  Diversity diversity;
  Pointer dunused, dscores;

  Traffic traffic() const { return {2 * diversity.scores.size()}; }
};

}  // namespace headroom::kernels
