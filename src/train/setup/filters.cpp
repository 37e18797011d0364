#include "train/setup/filters.h"

#include <map>
#include <set>

#include "base/checksum.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/prepare/progress_line.h"
#include "data/prepare/survey.h"
#include "formats/json_file.h"
#include "infer/scoring/normalizer.h"
#include "io/names.h"

namespace headroom::train {
namespace {

// Shorter transcripts, such as "yes, that's right", recur by themselves.
constexpr size_t kFewestTellingWords = 8;

std::optional<std::pair<std::string, double>> parse_bound(const std::string& text) {
  const size_t mark = text.rfind('=');
  if (mark == std::string::npos || mark == 0) return std::nullopt;
  const std::optional<double> number = parse_number(text.substr(mark + 1));
  return number ? std::optional(std::pair(text.substr(0, mark), *number)) : std::nullopt;
}

// What an utterance can be recognised by. A hash of 0 is none.
struct Marks {
  int64_t entry;
  uint64_t audio, text, file;
  double start, end;  // In that file.
};

double seconds_in(const data::Content& content) {
  const auto* audio = std::get_if<data::Audio>(&content);
  if (audio == nullptr) return data::seconds_of(std::get<data::StoredFeatures>(content));
  return static_cast<double>(audio->samples.size()) / audio->sample_rate;
}

uint64_t hash_of_text(const std::string& text) {
  const scoring::ComparedWords words(text, "", scoring::Normalize::kBasic);
  return words.reference.size() >= kFewestTellingWords ? checksum(join(words.reference, " ")) : 0;
}

// A test entry that cannot be read could let its twin into the training data.
Marks marks_of_bad_test_entry(const data::ReadEntry& read, const BadInput& problem,
                              data::OnBad on_bad) {
  const std::string message = fmt::format("{}:{}: filter.overlap cannot use this test entry: {}",
                                          read.entry.file, read.entry.line, problem.what());
  if (on_bad == data::OnBad::kStop)
    refuse("{} To go by its text alone, set data.on_bad=skip.", message);
  log::warn("{}", message);
  return {.entry = read.number, .text = hash_of_text(read.entry.text)};
}

Marks marks_of(const data::Content& content, const data::ReadEntry& read) {
  const auto* audio = std::get_if<data::Audio>(&content);
  const std::vector<float>& values =
      audio != nullptr ? audio->samples : std::get<data::StoredFeatures>(content).values;
  Marks marks{.entry = read.number,
              .audio = checksum(values.data(), values.size() * sizeof(float)),
              .start = read.offset,
              .end = read.offset + seconds_in(content)};
  marks.text = hash_of_text(read.entry.text);
  if (const std::optional<data::AudioSpan> file = read.entry.in_own_file())
    marks.file = checksum(io::resolved(fs::absolute(file->path)).native());
  return marks;
}

// Collective. Rank 0 gets the marks of the entries that are good and pass the filter, in order.
// Without a filter, the entries are those of test sets.
std::vector<Marks> read_marks(const comm::World& world, const std::vector<fs::path>& paths,
                              data::SourceOptions source_options,
                              const data::PrepareOptions& options, const data::EntryFilter& filter,
                              const std::string& activity) {
  std::vector<Marks> all;
  world.patiently([&] {
    const data::Sources sources = data::open_sources(paths, source_options);
    const int64_t entries = data::Survey(sources).entries;
    const data::EntryRange own{entries * world.rank() / world.size(),
                               entries * (world.rank() + 1) / world.size()};
    if (own.size() == 0) return;
    std::vector<Marks> marks(own.size(), {.entry = -1});
    data::ProgressLine progress(activity, own.size());
    const auto note = [&](const data::Content& content, data::ReadEntry& read) {
      marks[read.number - own.first] = marks_of(content, read);
    };
    const auto count = [&](data::ReadEntry& read) {
      Marks& each = marks[read.number - own.first];
      if (!filter && read.entry.problem)
        each = marks_of_bad_test_entry(read, *read.entry.problem, options.on_bad);
      progress.count(world.size() * (each.end - each.start));
    };
    data::read_entries(
        sources, entries, {own},
        {.convert = note, .deliver = count, .threads = options.threads, .filter = filter});
    std::erase_if(marks, [](const Marks& each) { return each.entry < 0; });
    all = std::move(marks);
  });
  return world.concatenate(all);
}

class Filter {
 public:
  Filter(FilterConfig config, std::shared_ptr<const data::Tokenizer> tokenizer)
      : config_(std::move(config)), tokenizer_(std::move(tokenizer)) {}

  void avoid(const std::vector<Marks>& test_set) {
    for (const Marks& marks : test_set) {
      test_audio_.emplace(marks.audio, marks.entry);
      if (marks.text != 0) test_texts_.emplace(marks.text, marks.entry);
      if (marks.file != 0) test_spans_.emplace(marks.file, marks);
    }
  }

  struct Repeat {
    int64_t entry, first;
  };
  std::vector<Repeat> repeats;  // Ascending.

  void operator()(const data::Content& content, const data::ReadEntry& read) const {
    check_length(read.entry, seconds_in(content));
    if (!config_.min_fields.empty() || !config_.max_fields.empty()) check_fields(read.entry);
    if (!config_.overlap.empty()) check_overlap(marks_of(content, read));
    const auto repeat = std::ranges::lower_bound(repeats, read.number, {}, &Repeat::entry);
    if (repeat != repeats.end() && repeat->entry == read.number)
      reject("filter.duplicates", "it has the same audio as entry {}", repeat->first + 1);
  }

 private:
  void check_length(const data::Entry& entry, double seconds) const {
    if (seconds < config_.min_seconds) reject("filter.min_seconds", "it lasts {:.3f} s", seconds);
    if (config_.max_seconds > 0 && seconds > config_.max_seconds)
      reject("filter.max_seconds", "it lasts {:.3f} s", seconds);
    if (!config_.counts_tokens()) return;
    const size_t count =
        tokenizer_ ? tokenizer_->encode(entry.text).size() : code_points(entry.text).size();
    const double rate = static_cast<double>(count) / seconds;
    const bool is_fast = config_.max_tokens_per_second > 0 && rate > config_.max_tokens_per_second;
    if (!is_fast && rate >= config_.min_tokens_per_second) return;
    reject(is_fast ? "filter.max_tokens_per_second" : "filter.min_tokens_per_second",
           "it has {:.2f} {} a second", rate, tokenizer_ ? "tokens" : "characters");
  }

  // Lhotse keeps a corpus's own fields under `custom`.
  static double number_under(const Json& record, const std::string& field, const char* key) {
    const Json& holder =
        record.contains(field) || !record.contains("custom") ? record : record["custom"];
    const Json value = holder.contains(field) ? holder[field] : Json();
    if (value.is_number()) return value;
    std::string text = value.is_string() ? value.get<std::string>() : "";
    std::ranges::replace(text, ',', '.');
    const std::optional<double> number = parse_number(trim(text));
    if (!number) reject(key, "it has no number under `{:.60}`", field);
    return *number;
  }

  void check_fields(const data::Entry& entry) const {
    const Json record = Json::parse(entry.record, nullptr, false);
    for (const bool is_least : {true, false}) {
      const char* key = is_least ? "filter.min" : "filter.max";
      for (const std::string& bound : is_least ? config_.min_fields : config_.max_fields) {
        const auto [field, limit] = parse_bound(bound).value_or(std::pair("", 0));
        const double value = number_under(record, field, key);
        if (is_least ? value < limit : value > limit)
          reject(key, "its `{:.60}` is {}", field, value);
      }
    }
  }

  void check_overlap(const Marks& own) const {
    const auto refuse_as = [](const char* what, int64_t entry) {
      reject("filter.overlap", "it has {} entry {} of the test data", what, entry + 1);
    };
    if (test_audio_.contains(own.audio)) refuse_as("the same audio as", test_audio_.at(own.audio));
    if (test_texts_.contains(own.text)) refuse_as("the same words as", test_texts_.at(own.text));
    const auto [first, end] = test_spans_.equal_range(own.file);
    for (const auto& [file, span] : std::ranges::subrange(first, end)) {
      // Neighbouring spans may overlap by the rounding of their times.
      if (std::min(own.end, span.end) - std::max(own.start, span.start) >
          data::kEndToleranceSeconds)
        refuse_as("a part of the audio of", span.entry);
    }
  }

  FilterConfig config_;
  std::shared_ptr<const data::Tokenizer> tokenizer_;
  std::map<uint64_t, int64_t> test_audio_, test_texts_;
  std::multimap<uint64_t, Marks> test_spans_;
};

std::vector<Filter::Repeat> repeats_in(std::vector<Marks> marks) {
  std::ranges::stable_sort(marks, {}, &Marks::audio);
  std::vector<Filter::Repeat> repeats;
  for (size_t i = 1, first = 0; i < marks.size(); ++i) {
    if (marks[i].audio != marks[first].audio) first = i;
    if (first != i) repeats.push_back({marks[i].entry, marks[first].entry});
  }
  std::ranges::sort(repeats, {}, &Filter::Repeat::entry);
  return repeats;
}

}  // namespace

void FilterConfig::declare(Schema& schema) {
  const auto is_bound = [](const std::string& text) { return parse_bound(text).has_value(); };
  const std::string bounds = "FIELD=NUMBER, such as confidence=0.9, or a list of them";
  schema.add("filter.min_seconds", min_seconds, {}, "Leave out shorter utterances");
  schema.add("filter.max_seconds", max_seconds, {}, "Leave out longer ones; 0 is no limit");
  schema.add("filter.min_tokens_per_second", min_tokens_per_second, {},
             "Tokens of model.init or tokenizer.path; without those, characters");
  schema.add("filter.max_tokens_per_second", max_tokens_per_second, {}, "Likewise; 0 is no limit");
  schema.add("filter.min", min_fields, is_bound, bounds,
             "Leave out entries in which a field is lower, or absent");
  schema.add("filter.max", max_fields, is_bound, bounds, "Or higher, or absent");
  schema.add("filter.duplicates", duplicates,
             "Keep only the first of utterances with the same samples");
  schema.add("filter.overlap", overlap,
             "Test sets: leave out what shares audio or a long transcript with them");
}

void add_filter(const comm::World& world, const FilterConfig& config,
                std::shared_ptr<const data::Tokenizer> tokenizer, data::PrepareOptions& options) {
  if (differences(settings_of(FilterConfig{}), settings_of(config)).empty()) return;
  // The test sets and the tokenizer count by their contents, and not by their paths.
  FilterConfig pathless = config;
  pathless.overlap.clear();
  std::string identity = to_yaml(settings_of(pathless));
  for (int32_t id = 0; tokenizer && id < tokenizer->size(); ++id)
    identity += tokenizer->piece(id) + "\n";

  options.source_options.keeps_records = !config.min_fields.empty() || !config.max_fields.empty();
  const auto filter = std::make_shared<Filter>(config, std::move(tokenizer));
  options.filter = [filter](const data::Content& content, const data::ReadEntry& read) {
    (*filter)(content, read);
  };
  if (!config.overlap.empty()) {
    data::SourceOptions of_tests = options.source_options;
    of_tests.transcripts = data::SourceOptions::Transcripts::kUnused;
    std::vector<Marks> test_set =
        read_marks(world, config.overlap, of_tests, options, nullptr, "reading the test data");
    world.broadcast(test_set);
    filter->avoid(test_set);
    for (const Marks& marks : test_set) identity += fmt::format("{} {}\n", marks.audio, marks.text);
  }
  if (config.duplicates) {
    std::vector<Filter::Repeat> repeats =
        repeats_in(read_marks(world, options.sources, options.source_options, options,
                              options.filter, "looking for duplicates"));
    world.broadcast(repeats);
    filter->repeats = std::move(repeats);
  }
  options.filter_checksum = checksum(identity);
}

}  // namespace headroom::train
