#pragma once

#include "data/prepare/entry_workers.h"
#include "formats/json_file.h"
#include "infer/letters.h"

namespace headroom::infer {

// A part of an entry's audio, with what is said there. Times count from the entry's start.
struct Passage {
  double start, end;
  std::vector<Word> words;
  Json fields;  // More for its line.
};

// The lines of a NeMo manifest for an entry, which keep the source's other fields. If the passages
// are `pieces`, each gets an id of its own, and the audio must be in a file of its own.
std::string manifest_lines(const data::ReadEntry& read, const std::vector<Passage>& passages,
                           bool pieces);

// A number that JSON prints with at most so many decimals.
double rounded(double value, int decimals);

}  // namespace headroom::infer
