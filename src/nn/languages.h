#pragma once

#include <functional>
#include <string>

#include "data/store/corpus.h"
#include "nn/config.h"

namespace headroom::nn {

// Declares the key data.lang.
void declare_language(Schema& schema, std::string& language);

// Refuses a value of data.lang that the model does not know.
void require_known_language(const ModelConfig& model, const std::string& language);

// Says why the model cannot take utterances of these languages, or nothing if it can. `id_of` names
// an utterance. Unless they `may_lack_one`, that is a problem for a model that needs one.
// `stand_in` is data.lang, which also replaces a language that the model lacks, with a warning.
std::string problem_with_languages(const ModelConfig& model, const data::Languages& languages,
                                   const std::string& stand_in, bool may_lack_one,
                                   const std::function<std::string(int64_t index)>& id_of);

}  // namespace headroom::nn
