#include "train/setup/drill_config.h"

#include <sstream>

namespace headroom::train {

std::optional<DrillMoment> parse_moment(const std::string& text) {
  std::istringstream stream(text);
  DrillMoment moment;
  if (!(stream >> moment.rank) || stream.get() != '@' || !(stream >> moment.step))
    return std::nullopt;
  if (!stream.eof()) {
    if (stream.get() != ':') return std::nullopt;
    moment.is_collective = stream.peek() == 'c' && stream.ignore();
    if (!(stream >> moment.instruction)) return std::nullopt;
  }
  return stream.eof() && moment.rank >= 0 && moment.step >= 1 ? std::optional(moment)
                                                              : std::nullopt;
}

void DrillConfig::declare(Schema& schema) {
  const auto accepts_any = [](const std::string& text) { return parse_moment(text).has_value(); };
  const auto accepts = [](const std::string& text) {
    const std::optional<DrillMoment> moment = parse_moment(text);
    return moment && !moment->is_collective;
  };
  const std::string expected = "RANK@STEP, such as 1@20, or a list of them";
  schema.add("drill.oom", oom, accepts_any, expected, "RANK@STEP: rehearses a failed allocation");
  schema.add("drill.nan", nan, accepts, expected, "RANK@STEP: rehearses a NaN in a gradient");
  schema.add("drill.hang", hang, accepts, expected, "RANK@STEP: rehearses a rank that hangs");
  schema.add("drill.kill", kill, accepts, expected, "RANK@STEP: rehearses a rank that is killed");
  schema.add("drill.corrupt", corrupt, accepts, expected,
             "RANK@STEP: rehearses a flipped bit in a weight");
}

}  // namespace headroom::train
