#pragma once

#include <array>

#include "report/history.h"

// The parts of a run's page.
namespace headroom::report {

Html state_badge(const History& history);
Html learning_section(const History& history);
Html error_section(const History& history);
Html speed_section(const History& history);
Html memory_section(const History& history);
Html incident_section(const History& history);
Html transcript_section(const History& history);

inline Chart by_step(std::string title, Unit unit, std::vector<Series> series,
                     std::string note = "") {
  return {std::move(title),
          std::move(note),
          {"step", Unit::kCount, Axis::Spacing::kTight},
          {.unit = unit},
          std::move(series)};
}

// Where a step's time goes: a key of metrics.jsonl and of `bench scaling`, and its name.
struct TimePart {
  const char *key, *name;
};
inline constexpr std::array kTimeParts = {
    TimePart{"compute_seconds", "compute"}, TimePart{"communication_seconds", "communication"},
    TimePart{"loading_seconds", "loading"}, TimePart{"waiting_seconds", "waiting"}};

}  // namespace headroom::report
