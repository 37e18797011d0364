#include "data/prepare/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/checksum.h"
#include "data/audio/audio.h"

namespace headroom::data {
namespace {

constexpr size_t kFew = 5;
constexpr double kRareShare = 1e-4;
// Fixed, so that the histograms of two corpora can be compared.
constexpr std::array<double, 20> kBinEdges = {
    0,  0.25, 0.5, 1,  2,  3,  4,   6,   8,    10,
    12, 15,   20,  25, 30, 60, 120, 600, 3600, 2 * kMaxAudioSeconds};

// `rows` must be sorted by ascending `value`.
template <class Row, class Value>
Statistics::Spread spread_of(std::span<Row> rows, Value value) {
  if (rows.empty()) return {};
  const auto at = [&](double share) {
    const double place = share * static_cast<double>(rows.size() - 1);
    return std::lerp(std::invoke(value, rows[static_cast<size_t>(place)]),
                     std::invoke(value, rows[static_cast<size_t>(std::ceil(place))]),
                     place - std::floor(place));
  };
  double sum = 0;
  for (const Row& row : rows) sum += std::invoke(value, row);
  return {at(0),    sum / static_cast<double>(rows.size()),
          at(0.01), at(0.1),
          at(0.25), at(0.5),
          at(0.75), at(0.9),
          at(0.95), at(0.99),
          at(1)};
}

void count(Statistics::Amount& amount, double seconds) {
  ++amount.utterances;
  amount.seconds += seconds;
}

// Utterances must be added from shortest to longest. The bins then run from the first non-empty bin
// to the last.
void add_to_histogram(std::vector<Statistics::Bin>& bins, double seconds) {
  while (bins.empty() || seconds >= bins.back().to) {
    const auto* to = std::upper_bound(kBinEdges.begin(), kBinEdges.end(),
                                      bins.empty() ? seconds : bins.back().to);
    if (to == kBinEdges.end()) --to;
    if (!bins.empty() && bins.back().to == *to) break;
    bins.push_back({to[-1], *to});
  }
  count(bins.back().amount, seconds);
}

// A character is rare if it makes up at most one in 10,000 of all characters, or occurs only once
// or twice.
std::vector<CharacterCount> rare_among(std::vector<CharacterCount> counts, int64_t total) {
  std::erase_if(counts, [&](const CharacterCount& each) {
    return static_cast<double>(each.count) > std::max(2.0, kRareShare * static_cast<double>(total));
  });
  std::stable_sort(counts.begin(), counts.end(),
                   [](const auto& a, const auto& b) { return a.count < b.count; });
  return counts;
}

}  // namespace

void StatisticsBuilder::add(const Observation& utterance) {
  const std::string_view text = utterance.text;
  const int64_t characters = characters_.add(text);
  if (tokenizer_ != nullptr) (unknown_ ? *unknown_ : unknown_.emplace(*tokenizer_)).add(text);
  const int64_t tokens = tokenizer_ != nullptr ? std::ssize(tokenizer_->encode(text)) : characters;
  statistics_.tokens += tokens;
  statistics_.empty_transcripts += text.empty();
  if (!text.empty()) statistics_.words += 1 + std::count(text.begin(), text.end(), ' ');
  rows_.push_back({utterance.seconds, checksum(utterance.id), utterance.content, checksum(text),
                   ids_.size(), utterance.id.size(), static_cast<int32_t>(tokens),
                   utterance.sample_rate});
  ids_ += utterance.id;
}

std::string_view StatisticsBuilder::id_of(const Row& row) const {
  return std::string_view(ids_).substr(row.id_start, row.id_bytes);
}

template <class Key>
void StatisticsBuilder::sort(Rows rows, Key key) const {
  std::sort(rows.begin(), rows.end(), [&](const Row& a, const Row& b) {
    const auto left = std::invoke(key, a), right = std::invoke(key, b);
    return left != right ? left < right : id_of(a) < id_of(b);
  });
}

std::vector<Statistics::Outlier> StatisticsBuilder::first_few(Rows rows, bool from_end) const {
  std::vector<Statistics::Outlier> few;
  for (size_t i = 0; i < std::min(rows.size(), kFew); ++i) {
    const Row& row = rows[from_end ? rows.size() - 1 - i : i];
    few.push_back({std::string(id_of(row)), row.seconds, row.tokens});
  }
  return few;
}

Statistics::Repeats StatisticsBuilder::repeats(Rows rows, uint64_t Row::*shared) const {
  sort(rows, shared);
  Statistics::Repeats found;
  std::vector<Rows> groups;
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    while (end < rows.size() && rows[end].*shared == rows[first].*shared) ++end;
    found.count += static_cast<int64_t>(end - first - 1);
    if (end - first > 1) groups.push_back(rows.subspan(first, end - first));
  }
  std::sort(groups.begin(), groups.end(), [&](Rows a, Rows b) {
    return a.size() != b.size() ? a.size() > b.size() : id_of(a[0]) < id_of(b[0]);
  });
  groups.resize(std::min(groups.size(), kFew));
  for (const Rows group : groups) {
    auto& shown = found.largest.emplace_back(Statistics::Repeats::Group{std::ssize(group)});
    for (Statistics::Outlier& each : first_few(group, false))
      shown.ids.push_back(std::move(each.id));
  }
  return found;
}

Statistics StatisticsBuilder::finish() {
  Statistics all = statistics_;
  const Rows rows(rows_);
  sort(rows, &Row::seconds);
  for (const Row& row : rows) {
    count(all.total, row.seconds);
    count(all.sample_rates[row.sample_rate], row.seconds);
    add_to_histogram(all.histogram, row.seconds);
  }
  all.duration = spread_of(rows, &Row::seconds);
  all.shortest = first_few(rows, false);
  all.longest = first_few(rows, true);
  all.repeated_ids = repeats(rows, &Row::id_sum);
  all.repeated_audio = repeats(rows, &Row::content);

  const Rows transcribed(rows.begin(), std::partition(rows.begin(), rows.end(), [](const Row& row) {
                           return row.tokens > 0;
                         }));
  all.repeated_texts = repeats(transcribed, &Row::text_sum);
  sort(transcribed, &Row::pace);
  all.tokens_per_second = spread_of(transcribed, &Row::pace);
  all.slowest = first_few(transcribed, false);
  all.fastest = first_few(transcribed, true);

  const std::vector<CharacterCount> counts = characters_.sorted();
  all.characters = characters_.total();
  all.alphabet = std::ssize(counts);
  all.rare_characters = rare_among(counts, all.characters);
  if (unknown_) all.unknown_characters = unknown_->sorted();
  return all;
}

}  // namespace headroom::data
