#pragma once

#include "formats/schema.h"

namespace headroom::scoring {

// Keys `score.*`.
struct ScoreConfig {
  enum class Normalize { kBasic, kEnglish, kNone };

  Normalize normalize = Normalize::kBasic;

  void declare(Schema& schema) {
    schema.add_choice("score.normalize", normalize, {"basic", "english", "none"},
                      "How references and hypotheses are rewritten before they are compared");
  }
};

}  // namespace headroom::scoring
