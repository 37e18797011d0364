#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "report/error_rates.h"

namespace headroom::report {

// A trace for each numeric field of a JSON Lines file, by key.
struct Traces {
  std::map<std::string, Trace, std::less<>> by_key;

  void add(const Json& record);
  // Empty for a key that no line has.
  const Trace& operator[](std::string_view key) const;
};

struct IncidentsOfKind {
  std::map<std::string, int64_t> by_action;
  int64_t count = 0;
  std::deque<Json> newest;
};

// A summary of a run folder, whose size does not grow with the run. Any of the folder's files may
// be missing, damaged or still being written.
struct History {
  enum class State { kFinished, kRunning, kStopped };

  // Refuses a folder that is not a run folder.
  explicit History(const fs::path& run);

  fs::path folder;
  State state;
  int64_t step = 0;
  Traces metrics, validations, saves;
  Trace throughput;
  ErrorRates errors;
  Json launch, samples;  // ranks.json, and the last line of samples.jsonl.
  std::map<std::string, IncidentsOfKind> incidents;
  std::string config;
  // A sentence for the user about each damaged or unreadable file.
  std::vector<std::string> damage;
};

}  // namespace headroom::report
