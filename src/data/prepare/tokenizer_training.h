#pragma once

#include "data/store/corpus.h"
#include "data/text/tokenizer.h"

// Learning a tokenizer from a corpus, and checking one against it.
namespace headroom::data {

// Loads `config.path` if it is set. Otherwise learns from the transcripts: the same ones always
// give the same tokenizer, and too few for the vocabulary give a smaller one.
std::unique_ptr<Tokenizer> train_tokenizer(const TokenizerConfig& config, const Corpus& corpus);

// With the characters of the transcripts that it lacks.
std::unique_ptr<Tokenizer> extend_tokenizer(const Tokenizer& tokenizer, const Corpus& corpus);

enum class Use { kTraining, kScoring };

// Warns of such characters, with their counts. Refuses to train where they are common.
void report_unknown_characters(const Tokenizer& tokenizer, const Corpus& corpus,
                               Use use = Use::kTraining);

// Refuses a corpus whose transcripts are all empty, from which a model would learn only the blank.
void require_transcripts(const Corpus& corpus);

}  // namespace headroom::data
