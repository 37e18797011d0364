#pragma once

#include "data/store/corpus.h"
#include "data/text/byte_bpe.h"
#include "data/text/tokenizer.h"

// Learning a tokenizer from a corpus, and checking one against it.
namespace headroom::data {

// Loads `config.path` if it is set, and otherwise trains a tokenizer on the transcripts. The same
// transcripts always give the same tokenizer. Too little text gives a smaller vocabulary than was
// asked for.
std::unique_ptr<Tokenizer> train_tokenizer(const TokenizerConfig& config, const Corpus& corpus);

// The same for a byte-level tokenizer that ends in these control tokens. Its "characters" are
// bytes, and any other kind is BPE.
std::unique_ptr<Tokenizer> train_byte_tokenizer(const TokenizerConfig& config, const Corpus& corpus,
                                                const std::vector<ControlToken>& controls);

// Returns a copy of the tokenizer with a new piece for each character of the transcripts that it
// lacks.
std::unique_ptr<Tokenizer> extend_tokenizer(const Tokenizer& tokenizer, const Corpus& corpus);

enum class Use { kTraining, kScoring };

// The characters that a tokenizer lacks, in some of a corpus's transcripts.
struct UnknownTally {
  std::vector<CharacterCount> unknown;  // A character may be listed more than once.
  int64_t characters = 0;               // All, known or not.
};

UnknownTally tally_unknown(const Tokenizer& tokenizer, const Corpus& corpus, Portion portion = {});

// Warns of characters in the transcripts that the tokenizer lacks, with their counts. For training,
// refuses if such characters are common.
void report_unknown_characters(const UnknownTally& tally, int64_t transcripts, Use use);
inline void report_unknown_characters(const Tokenizer& tokenizer, const Corpus& corpus,
                                      Use use = Use::kTraining) {
  report_unknown_characters(tally_unknown(tokenizer, corpus), corpus.size(), use);
}

// Refuses a corpus whose transcripts are all empty, from which a model would learn only the blank.
void require_transcripts(const Corpus& corpus);

}  // namespace headroom::data
