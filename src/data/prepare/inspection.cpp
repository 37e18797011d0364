#include "data/prepare/inspection.h"

#include <mutex>

#include "base/checksum.h"
#include "data/prepare/conversion.h"
#include "data/prepare/foreign_features.h"
#include "data/prepare/progress_line.h"
#include "data/prepare/survey.h"
#include "data/store/store.h"
#include "io/names.h"

namespace headroom::data {
namespace {

// A stand-in sample rate, used to express the length of features whose source states no rate. It is
// above every real rate, so it can be recognised later.
constexpr int kUnstatedRate = kMaxSampleRate + 1000;

uint64_t checksum_of(const std::vector<float>& values) {
  return checksum(values.data(), values.size() * sizeof(float));
}

// Checks that a single front end that headroom supports could have made all of a source's features.
class FeatureCheck {
 public:
  // Any thread may call it.
  void check(const StoredFeatures& features, const Entry& entry) {
    const std::lock_guard lock(mutex_);
    if (!refusal_.empty()) return;
    try {
      if (!front_end_) {
        front_end_ = likely_front_end(features, entry);
        check_against_audio(*front_end_, features, entry);
      }
      require_made_by(*front_end_, features, entry);
    } catch (const Error& error) {
      if (error.status() != ExitStatus::kRefused) throw;
      refusal_ = error.what();
    }
  }
  const std::string& refusal() const { return refusal_; }

 private:
  std::mutex mutex_;
  std::optional<FrontEndConfig> front_end_;
  std::string refusal_;
};

// Returns how many bad entries the store leaves out.
int64_t inspect_store(const fs::path& store, StatisticsBuilder& builder, Report& report) {
  const Catalog catalog = read_catalog(store);
  const std::optional<int> mel_bins = mel_bins_of(catalog);
  ProgressLine progress("reading " + store.string(), catalog.summary.utterances);
  for (const ShardRecord& record : catalog.shards) {
    read_shard(store / record.file, mel_bins, record.checksum,
               [&](const StoredUtterance& utterance) {
                 builder.add({utterance.id, utterance.text, utterance.length.seconds(),
                              static_cast<int>(utterance.length.sample_rate),
                              checksum_of(utterance.values)});
                 progress.count(utterance.length.seconds());
               });
  }
  const fs::path rejects = store / kRejectsFile;
  if (io::exists(rejects)) {
    report.add(Findings::parse(read_file(rejects, "the list of bad entries", 16 * kGiB), rejects));
  }
  return catalog.summary.skipped;
}

void inspect_source(const Sources& sources, int threads, StatisticsBuilder& builder,
                    Inspection& inspection) {
  const int64_t entries = Survey(sources).entries;
  ProgressLine progress("reading " + sources.front()->path().string(), entries);
  const Conversion as_waveform(std::nullopt);
  FeatureCheck suitability;
  // Counting features needs no front end, so features of any kind are counted.
  const auto measure = [&](Content content, ReadEntry& into) {
    auto* features = std::get_if<StoredFeatures>(&content);
    if (features == nullptr) return as_waveform(std::move(content), into);
    require_usable(*features, into.entry);
    suitability.check(*features, into.entry);
    const int rate = features->sample_rate > 0 ? features->sample_rate : kUnstatedRate;
    into.length = {static_cast<uint32_t>(std::max<int64_t>(stated_samples(*features, rate), 1)),
                   static_cast<uint32_t>(rate)};
    into.values = std::move(features->values);
  };
  Findings findings;
  const auto deliver = [&](const ReadEntry& read) {
    read.add_to(findings);
    if (read.entry.problem) progress.count_bad();
    progress.count(read.seconds());
    if (read.entry.problem) return;
    const auto rate = static_cast<int>(read.length.sample_rate);
    builder.add({read.entry.id, read.entry.text, read.seconds(), rate == kUnstatedRate ? 0 : rate,
                 checksum_of(read.values)});
  };
  read_entries(sources, entries, {{0, entries}}, {measure, deliver, threads});
  inspection.report.add(findings);
  if (inspection.refusal.empty()) inspection.refusal = suitability.refusal();
}

}  // namespace

Inspection inspect(const std::vector<fs::path>& paths, const SourceOptions& options,
                   const Tokenizer* tokenizer, int threads) {
  StatisticsBuilder builder(tokenizer);
  Inspection inspection;
  Report& report = inspection.report;
  for (const fs::path& path : paths) {
    const int64_t before = report.rejected();
    if (is_store(path)) {
      inspection.skipped += inspect_store(path, builder, report);
    } else {
      inspect_source(open_sources({path}, options), threads, builder, inspection);
      inspection.newly_bad += report.rejected() - before;
    }
  }
  inspection.skipped += inspection.newly_bad;
  inspection.statistics = builder.finish();
  return inspection;
}

}  // namespace headroom::data
