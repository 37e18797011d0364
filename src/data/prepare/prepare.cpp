#include "data/prepare/prepare.h"

#include <algorithm>
#include <random>

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "data/prepare/conversion.h"
#include "data/prepare/file_stamps.h"
#include "data/prepare/foreign_features.h"
#include "data/prepare/mending.h"
#include "data/prepare/progress_line.h"
#include "data/prepare/share_writer.h"
#include "data/prepare/staging.h"
#include "data/prepare/survey.h"
#include "io/names.h"

namespace headroom::data {
namespace {

// Before broken manifest lines are refused, audio is checked for this long, so that one message can
// report bad audio too.
constexpr double kAudioCheckSeconds = 3;

int64_t entries_in(const std::vector<EntryRange>& ranges) {
  int64_t entries = 0;
  for (const EntryRange& range : ranges) entries += range.size();
  return entries;
}

// Splits the entries of all the ranges evenly among the ranks, and returns this rank's part.
std::vector<EntryRange> share_of(const std::vector<EntryRange>& ranges, int rank, int ranks) {
  const int64_t total = entries_in(ranges);
  const int64_t first = total * rank / ranks, end = total * (rank + 1) / ranks;
  std::vector<EntryRange> share;
  int64_t before = 0;
  for (const EntryRange& range : ranges) {
    const EntryRange part{range.first + std::max<int64_t>(first - before, 0),
                          range.first + std::min(end - before, range.size())};
    if (part.size() > 0) share.push_back(part);
    before += range.size();
  }
  return share;
}

// Returns the ranges of entries that no part covers. The parts must ascend and not overlap.
std::vector<EntryRange> gaps_between(const std::vector<ImportPart>& parts, int64_t entries) {
  std::vector<EntryRange> gaps;
  int64_t next = 0;
  for (const ImportPart& part : parts) {
    if (part.entries.first > next) gaps.push_back({next, part.entries.first});
    next = part.entries.end;
  }
  if (next < entries) gaps.push_back({next, entries});
  return gaps;
}

bool any_has_audio(const Sources& sources) {
  bool found = false;
  for (const auto& source : sources) {
    source->for_each([&](const Entry& entry) { found |= !entry.problem && !entry.load_features; });
  }
  return found;
}

bool shard_is_there(const ImportPart& part, std::optional<int> mel_bins) {
  if (part.summary.utterances == 0) return true;
  try {
    open_shard(part.shard(), mel_bins, part.shard_checksum);
    return true;
  } catch (const IoError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

// The settings that a model's config needs for these features, in command-line form.
std::string keys_for(const FrontEndConfig& front_end) {
  const Settings usual = settings_of(FrontEndConfig{}), all = settings_of(front_end);
  std::vector<std::string> keys;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].values != usual[i].values || !all[i].key.starts_with("features.fbank.")) {
      keys.push_back(fmt::format("{}={}", all[i].key, value_text(all[i])));
    }
  }
  return join(keys, " ");
}

}  // namespace

void declare_on_bad(Schema& schema, OnBad& on_bad) {
  schema.add_choice("data.on_bad", on_bad, {"stop", "skip"},
                    "What to do about manifest entries that cannot be used");
}

Preparation::Preparation(PrepareOptions options)
    : options_(std::move(options)),
      sources_(open_sources(options_.sources, options_.source_options)) {
  if (sources_.empty()) refuse("there is no data to prepare. Give at least one manifest.");
  if (options_.out.empty()) refuse("the store's path is empty. Name a folder with --out.");
  if (options_.front_end) options_.front_end->validate();
}

Preparation::~Preparation() = default;

uint64_t Preparation::sources_checksum() const {
  auto sum = static_cast<uint64_t>(options_.source_options.prefer) + options_.filter_checksum;
  for (const auto& source : sources_) {
    const uint64_t own = source->checksum();
    sum = checksum(&own, sizeof own, sum);
  }
  return sum;
}

std::optional<std::string> Preparation::why_outdated(bool check_audio) const {
  const Catalog existing = read_catalog(options_.out);
  if (existing.sources != sources_checksum())
    return "was made from other manifests, or with other filters";
  if (options_.front_end) {
    if (existing.front_end.empty()) return "holds waveforms";
    const auto changes = differences(existing.front_end, stored_settings(*options_.front_end));
    if (!changes.empty()) return fmt::format("has other features ({})", join(changes, "; "));
  } else if (!existing.front_end.empty() && any_has_audio(sources_)) {
    return "holds features";
  }
  if (existing.summary.skipped > 0 && options_.on_bad == OnBad::kStop) {
    return "leaves out bad entries, which needs data.on_bad=skip";
  }
  if (!check_audio) return std::nullopt;
  const FileStamps stamps(sources_, options_.out / kStampsFile);
  if (stamps.changes().empty()) return std::nullopt;
  return fmt::format("was made before {} changed", stamps.changes().front().file.string());
}

ImportPlan Preparation::begin() {
  if (is_store(options_.out)) {
    if (const auto why = why_outdated(true)) {
      refuse("{}: the store here {}. Remove it, or choose another folder.", options_.out.string(),
             *why);
    }
    return {.facts = {.is_finished = true}};
  }
  staging_ = std::make_unique<Staging>(options_.out);
  const Survey survey(sources_);
  plan_.facts = {.front_end = front_end_for(survey), .entries = survey.entries};
  if (survey.broken > 0 && options_.on_bad == OnBad::kStop) refuse_broken_lines();
  resume();
  return plan_;
}

std::optional<FrontEndConfig> Preparation::front_end_for(const Survey& survey) const {
  std::optional<FrontEndConfig> front_end = options_.front_end;
  for (const auto& [entry, features] : survey.features) {
    if (!front_end && !any_has_audio(sources_)) {
      front_end = likely_front_end(features, entry);
      log::warn(
          "{} gives features, not audio, and not all their settings. They are stored as made with "
          "the following, which a model needs too. If that is wrong, give the right ones.\n  {}",
          entry.file, keys_for(*front_end));
    }
    if (!front_end) continue;
    require_made_by(*front_end, features, entry);
    check_against_audio(*front_end, features, entry);
  }
  return front_end;
}

// Keeps the parts that earlier attempts finished with the same settings and audio, and plans the
// remaining entries.
void Preparation::resume() {
  ImportPlan::Facts& facts = plan_.facts;
  catalog_.sources = sources_checksum();
  if (facts.front_end) catalog_.front_end = stored_settings(*facts.front_end);
  const std::string settings = to_yaml(catalog_.front_end);
  facts.recipe = checksum(settings.data(), settings.size(), catalog_.sources);
  std::random_device entropy;
  facts.attempt = std::uniform_int_distribution<uint64_t>()(entropy);

  const fs::path stamps_file = staging_->folder() / kStampsFile;
  const FileStamps stamps(sources_, stamps_file);
  const std::optional<int> mel_bins = mel_bins_of(catalog_);
  int64_t next = 0;
  resumed_ = staging_->keep_only([&](const ImportPart& part) {
    const auto touches = [&](const FileStamps::Change& change) {
      return change.entries.first < part.entries.end && part.entries.first < change.entries.end;
    };
    // A part with bad entries is redone unless they are to be skipped, because the user may have
    // fixed them since.
    const bool keeps = part.recipe == facts.recipe && part.entries.first >= next &&
                       (part.summary.skipped == 0 || options_.on_bad == OnBad::kSkip) &&
                       std::none_of(stamps.changes().begin(), stamps.changes().end(), touches) &&
                       shard_is_there(part, mel_bins);
    if (keeps) next = part.entries.end;
    return keeps;
  });
  stamps.save(stamps_file);
  plan_.to_do = gaps_between(resumed_, facts.entries);
  if (!resumed_.empty()) {
    log::info("going on with {}: {} of its {} entries are done", options_.out.string(),
              facts.entries - entries_in(plan_.to_do), facts.entries);
  }
}

void Preparation::write_share(const ImportPlan& plan, int rank, int ranks) const {
  if (plan.facts.is_finished) return mend_share(options_, sources_, rank, ranks);
  const std::vector<EntryRange> share = share_of(plan.to_do, rank, ranks);
  if (share.empty()) return;
  const fs::path folder = options_.out / kStagingFolder;
  if (!io::is_folder(folder)) {
    fail("{} is not there. Choose a folder that all ranks can see.", folder.string());
  }
  ShareWriter writer(plan.facts, folder, options_.shard_bytes);
  // Rank 0 shows its own progress, which the others' equal shares keep pace with.
  ProgressLine progress(
      "preparing " + options_.out.string(), entries_in(share),
      1 - static_cast<double>(entries_in(plan.to_do)) / static_cast<double>(plan.facts.entries));
  const auto deliver = [&](ReadEntry& read) {
    if (read.entry.problem &&
        !std::string_view(read.entry.problem->reason()).starts_with(kFilterReason))
      progress.count_bad();
    progress.count(ranks * read.seconds());
    writer.add(read);
  };
  read_entries(sources_, plan.facts.entries, share,
               {Conversion(plan.facts.front_end), deliver, options_.threads, 0, options_.filter});
  writer.write_part();
}

std::vector<ImportPart> Preparation::all_parts() const {
  std::vector<ImportPart> parts = staging_->parts();
  std::erase_if(parts, [&](const ImportPart& part) {
    return part.attempt != plan_.facts.attempt &&
           !std::ranges::binary_search(resumed_, part.record, {}, &ImportPart::record);
  });
  if (const auto gaps = gaps_between(parts, plan_.facts.entries); !gaps.empty()) {
    fail(
        "entries {} to {} are not in {}. Choose a folder that all ranks can see and that no other "
        "import uses, and run this again.",
        gaps.front().first + 1, gaps.front().end, staging_->folder().string());
  }
  return parts;
}

StoreSummary Preparation::finish() {
  if (!staging_) {
    // A repair leaves the staging folder behind, and so does an import killed just before its end.
    io::discard(options_.out / kStagingFolder);
    log::info("{} is up to date", options_.out.string());
    return read_catalog(options_.out).summary;
  }
  const std::vector<ImportPart> parts = all_parts();
  StoreSummary& summary = catalog_.summary;
  Report report = new_report();
  for (const ImportPart& part : parts) {
    report.add(part.load_findings());
    summary += part.summary;
  }
  report.close_file();
  summary.filtered = report.filtered();
  if (summary.utterances == 0 && summary.filtered > 0) {
    refuse("the filters leave out every utterance: {}. Loosen them. {} has the reasons.",
           report.count_by_filter(), (staging_->folder() / kRejectsFile).string());
  }
  if (summary.utterances == 0 || (summary.skipped > 0 && options_.on_bad == OnBad::kStop)) {
    // If there is more than one shard's worth of work, keep it for a rerun after the bad entries
    // are fixed or skipped.
    if (summary.bytes <= options_.shard_bytes)
      staging_->keep_only([](const ImportPart&) { return false; });
    refuse_bad_entries(report, summary.utterances > 0);
  }

  catalog_.untranscribed = report.remarked(kLacksTranscript);
  staging_->publish(parts, catalog_);
  staging_.reset();
  if (options_.source_options.transcripts == SourceOptions::Transcripts::kUnused)
    report.forget(kLacksTranscript);
  report.log_remarks();
  if (summary.skipped > 0) {
    log::warn("left out {}", options_.is_temporary
                                 ? report.listing()
                                 : fmt::format("{}; see {}", report.count_by_reason(),
                                               (options_.out / kRejectsFile).string()));
  }
  if (summary.filtered > 0)
    log::info("left out {}; see {}", report.count_by_filter(),
              (options_.out / kRejectsFile).string());
  log::info("prepared {} utterances, {} of audio, in {:.1f} s", summary.utterances,
            format_duration(summary.seconds), stopwatch_.seconds());
  return summary;
}

Report Preparation::new_report() const {
  return Report(options_.is_temporary ? fs::path() : staging_->folder() / kRejectsFile);
}

void Preparation::refuse_broken_lines() const {
  Report report = new_report();
  const Conversion conversion(plan_.facts.front_end);
  EntryReader reader;
  const Stopwatch stopwatch;
  bool checked_all = true;
  for (const auto& source : sources_) {
    source->for_each([&](Entry entry) {
      ReadEntry read{.entry = std::move(entry)};
      try {
        if (!read.entry.problem) checked_all = stopwatch.seconds() < kAudioCheckSeconds;
        if (checked_all) conversion(reader.read(read.entry), read);
      } catch (const BadInput& problem) {
        read.entry.problem = problem;
      }
      Findings findings;
      read.add_to(findings);
      report.add(findings);
    });
  }
  report.close_file();
  refuse_bad_entries(
      report, report.rejected() < plan_.facts.entries,
      checked_all ? "" : " Not all the audio is checked yet; `headroom stats` does that.");
}

void Preparation::refuse_bad_entries(const Report& report, bool any_usable,
                                     std::string_view note) const {
  if (report.listing_is_complete()) io::discard(staging_->folder() / kRejectsFile);
  report.refuse_bad_entries(any_usable, note);
}

StoreSummary prepare(PrepareOptions options) {
  Preparation preparation(std::move(options));
  preparation.write_share(preparation.begin(), 0, 1);
  return preparation.finish();
}

}  // namespace headroom::data
