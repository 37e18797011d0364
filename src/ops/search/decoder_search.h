#pragma once

#include <vector>

#include "ops/search/cached_decoder.h"
#include "ops/search/search.h"

namespace headroom::ops {

struct DecoderSearchOptions {
  int beam = 1;
  int prompt_length;
  int end;  // The token that ends a hypothesis.
  // The position at which a prompt may have a negative token, or 0 for none. The search puts the
  // likeliest of these choices there.
  int gap = 0;
  int first_choice = 0, choices = 0;
  std::vector<int> suppressed;        // Tokens that are never generated.
  std::vector<int> suppressed_first;  // Tokens that may not follow the prompt.
  int loop_tokens = 0;                // See kernels::ExtendHypotheses.
  graph::Axis audible;  // The encoder's frames without their padding. Tokens lie within them.
};

struct DecoderSearchResult : SearchResult {
  Tensor prompts;  // With their gaps filled.
};

// Continues each utterance's prompt, until the end token or the decoder's last position. `prompts`
// has prompt_length integers for each. Hypotheses are compared by their log-probability for a
// token. The search ends when `beam` have finished and no other is ahead of them, and gives the
// best. A score is that hypothesis's whole log-probability, or NaN if the decoder's values are not
// finite.
DecoderSearchResult decoder_search(const TransformerDecoder& decoder, Tensor prompts,
                                   const DecoderSearchOptions& options);

// The integers `ids`, which begin with their prompts, with the gaps that the search has filled.
Tensor fill_from_prompts(Tensor ids, Tensor prompts, int prompt_length);

}  // namespace headroom::ops
