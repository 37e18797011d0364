#include "infer/scoring/leaderboard.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace headroom::scoring {
namespace {

using Record = nlohmann::ordered_json;

// A damaged line may hold anything, and the file has null for what is not finite.
double number_or(const Record& record, const char* key, double absent) {
  const auto found = record.find(key);
  return found != record.end() && found->is_number() && std::isfinite(found->get<double>())
             ? found->get<double>()
             : absent;
}

uint64_t fingerprint_in(const Record& record) {
  const auto found = record.find("data_fingerprint");
  return found != record.end() && found->is_number_integer() ? found->get<uint64_t>() : 0;
}

}  // namespace

Standing::Standing(const Record& record)
    : step(static_cast<int64_t>(std::clamp(number_or(record, "step", 0.0), 0.0, 0x1p62))),
      data(fingerprint_in(record)),
      wer(number_or(record, "normalized_wer", HUGE_VAL)),
      raw_wer(number_or(record, "wer", HUGE_VAL)),
      loss(number_or(record, "loss", HUGE_VAL)) {
  const auto name = record.find("normalize");
  if (name != record.end() && name->is_string() && record.contains("normalized_wer")) {
    normalize = normalize_named(name->get<std::string>());
    competes = std::isfinite(wer);
  } else if (!std::isfinite(wer)) {
    wer = raw_wer;
  }
}

bool Leaderboard::would_lead(const Standing& standing) const {
  const auto leader = leaders_.find({standing.data, standing.normalize});
  return standing.competes &&
         (leader == leaders_.end() || std::pair(standing.wer, standing.loss) <
                                          std::pair(leader->second.wer, leader->second.loss));
}

bool Leaderboard::add(const Standing& standing) {
  if (!would_lead(standing)) return false;
  leaders_.insert_or_assign({standing.data, standing.normalize}, standing);
  return true;
}

std::set<int64_t> Leaderboard::leading_steps() const {
  std::set<int64_t> steps;
  for (const auto& entry : leaders_) steps.insert(entry.second.step);
  return steps;
}

std::optional<Standing> Leaderboard::best_beside(const Standing& newest) const {
  std::optional<Standing> best;
  const auto order = [&](const Standing& of) {
    return std::tuple(of.raw_wer, of.loss, of.normalize != newest.normalize);
  };
  for (const auto& [kind, leader] : leaders_) {
    if (leader.data == newest.data && (!best || order(leader) < order(*best))) best = leader;
  }
  return best;
}

}  // namespace headroom::scoring
