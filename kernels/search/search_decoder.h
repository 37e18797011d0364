#pragma once

#include "kernels/search/decoder_step.h"
#include "kernels/search/search.h"

// The search of a Transformer decoder. All these kernels are launched with a wide type.
namespace headroom::kernels {

// An utterance's best finished hypothesis.
struct Finished {
  int32_t count;  // Of all its finished hypotheses. With `beam` of them, its search is over.
  int32_t length;
  double score, score_for_token;
};

struct DecoderSearch {
  DecoderSlots slots;
  int prompt_length, end;
  Finished* finished;  // [utterances]
  // [utterances, positions]: the finished hypothesis's tokens, and the rows that predicted them.
  int32_t *finished_tokens, *finished_rows;
  int32_t*
      next_lineage;  // As slots.lineage. ExtendHypotheses fills it, and the host swaps the two.

  // The probability that each token had when it was chosen, as slots.tokens and finished_tokens.
  float *probabilities, *finished_probabilities;

  int utterances() const { return slots.count / slots.beam; }
};

// Gives each utterance one hypothesis, with its prompt.
struct StartDecoding {
  DecoderSearch search;
  const int32_t* prompts;  // [utterances, prompt_length]
};

// If the next token of a prompt is negative, replaces it with the likeliest of the choices.
struct FillPromptGap {
  DecoderSearch search;
  RankedLogits ranked;
  int first_choice, choices;
  int32_t* prompts;
};

// Makes these tokens impossible. No token may be listed twice.
struct SuppressTokens {
  RankedLogits ranked;
  int rows;
  const int32_t* tokens;
  int count;
};

// Keeps the best extensions of each utterance's hypotheses, and sets aside those that finish. It
// needs best_count of beam + 1, unless the beam is 1.
struct ExtendHypotheses {
  static constexpr int kFewestRepeats = 4;

  DecoderSearch search;
  RankedLogits ranked;
  // A hypothesis is in a loop once it ends in this many tokens that are one phrase, said
  // kFewestRepeats times or more. It finishes with that phrase said once. 0 looks for no loops.
  int loop_tokens;
  int32_t *parents, *cursors;  // [slots], workspace
  double* next_scores;         // [slots], workspace
};

// Writes out each utterance's best hypothesis. Its tokens get the frames that they attended to
// most, as far as that keeps them in order.
struct FinishDecoding {
  DecoderSearch search;
  Ragged frames;           // Those that were attended to.
  const int32_t* audible;  // [utterances + 1]: offsets, of the frames that are not padding
  Pointer attention;       // wide [positions, slots, stride], from SumAttention
  Pointer paths;           // wide [utterances, positions, stride], workspace
  int stride;
  Emission* emissions;  // [utterances, positions]
  int32_t* counts;
  Pointer scores;  // wide [utterances]
};

// y = ids, where a negative one is replaced with the prompt's token at that position.
struct FillFromPrompts {
  Ragged steps;
  const int32_t *ids, *prompts;
  int prompt_length;
  int32_t* y;
};

}  // namespace headroom::kernels
