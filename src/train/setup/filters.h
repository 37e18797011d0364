#pragma once

#include "comm/world.h"
#include "data/prepare/prepare.h"
#include "data/text/tokenizer.h"

namespace headroom::train {

// Keys `filter.*`: which good entries `prepare` leaves out. By default it leaves out none.
struct FilterConfig {
  double min_seconds = 0, max_seconds = 0;
  double min_tokens_per_second = 0, max_tokens_per_second = 0;
  std::vector<std::string> min_fields, max_fields;  // FIELD=NUMBER
  bool duplicates = false;
  std::vector<fs::path> overlap;

  void declare(Schema& schema);
  bool counts_tokens() const { return min_tokens_per_second > 0 || max_tokens_per_second > 0; }
};

// Collective. Sets the options' filter. To find duplicates, the ranks first read all the audio.
// Without a tokenizer, characters are counted.
void add_filter(const comm::World& world, const FilterConfig& config,
                std::shared_ptr<const data::Tokenizer> tokenizer, data::PrepareOptions& options);

}  // namespace headroom::train
