#include "train/setup/checks/shared_clips.h"

#include <map>
#include <set>
#include <unordered_set>

#include "base/checksum.h"
#include "base/text.h"
#include "comm/heartbeat.h"

namespace headroom::train {
namespace {

// To read this much takes about 20 s from audio, and 2 s from stored features.
constexpr double kCheapSeconds = 10 * 3600;
// Two manifests may round the same clip's duration differently.
constexpr double kSecondsOfRounding = 0.011;

// A hash that is equal for transcripts that differ only in ASCII case and punctuation.
uint64_t key_of(std::string_view text) {
  std::string letters = ascii_lower(text);
  std::erase_if(letters, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return checksum(letters);
}

// The lengths of some utterances.
class Lengths {
 public:
  explicit Lengths(double tolerance) : tolerance_(tolerance) {}

  void add(double seconds) { seconds_.insert(seconds); }
  bool has_one_near(double seconds) const {
    const auto next = seconds_.lower_bound(seconds - tolerance_);
    return next != seconds_.end() && *next <= seconds + tolerance_;
  }

 private:
  double tolerance_;
  std::set<double> seconds_;
};

double tolerance_between(const Listing& one, const Listing& other) {
  return one.has_exact_lengths() && other.has_exact_lengths() ? 0 : kSecondsOfRounding;
}

std::vector<int64_t> candidates_in(const Listing& training, const Listing& validation,
                                   data::Portion portion, bool& is_complete) {
  const double tolerance = tolerance_between(training, validation);
  Lengths lengths(tolerance);
  std::map<uint64_t, Lengths> lengths_by_text;
  validation.scan([&](int64_t index, int /*frames*/, std::string_view text) {
    lengths.add(validation.length(index).seconds);
    lengths_by_text.try_emplace(key_of(text), tolerance)
        .first->second.add(validation.length(index).seconds);
  });
  struct Selection {
    std::vector<int64_t> indices;
    double seconds = 0;
  };
  Selection same_length, same_text;
  const double most_seconds = kCheapSeconds / portion.count + validation.total_seconds();
  training.scan(
      [&](int64_t index, int /*frames*/, std::string_view text) {
        comm::heartbeat::beat();
        const double seconds = training.length(index).seconds;
        if (!lengths.has_one_near(seconds)) return;
        const auto select = [&](Selection& selection) {
          selection.seconds += seconds;
          if (selection.seconds <= most_seconds) selection.indices.push_back(index);
        };
        select(same_length);
        const auto alike = lengths_by_text.find(key_of(text));
        if (alike != lengths_by_text.end() && alike->second.has_one_near(seconds))
          select(same_text);
      },
      portion);
  is_complete = same_length.seconds <= most_seconds;
  return is_complete ? same_length.indices : same_text.indices;
}

uint64_t checksum_of(std::span<const float> features) {
  comm::heartbeat::beat();
  return checksum(features.data(), features.size_bytes());
}

}  // namespace

SharedClips::SharedClips(const Listing& training, const Listing& validation,
                         data::Portion portion) {
  std::unordered_set<uint64_t> trained;
  Lengths lengths(tolerance_between(training, validation));
  training.read_features(candidates_in(training, validation, portion, is_complete),
                         [&](int64_t index, std::span<const float> features) {
                           trained.insert(checksum_of(features));
                           lengths.add(training.length(index).seconds);
                         });
  std::vector<int64_t> suspects;
  for (int64_t index = 0; index < validation.size(); ++index) {
    if (lengths.has_one_near(validation.length(index).seconds)) suspects.push_back(index);
  }
  validation.read_features(suspects, [&](int64_t index, std::span<const float> features) {
    if (trained.contains(checksum_of(features))) indices.push_back(index);
  });
}

}  // namespace headroom::train
