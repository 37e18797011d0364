#include "data/sources/nemo_manifest.h"

#include <mutex>

#include "base/unicode.h"
#include "data/sources/audio_place.h"
#include "data/sources/fields.h"
#include "data/sources/json_records.h"
#include "data/sources/paths.h"
#include "data/sources/record.h"
#include "data/sources/source_context.h"
#include "data/sources/tarred_set.h"
#include "io/retry.h"

namespace headroom::data {
namespace {

using enum FieldNames::Role;

// Whether the file is one object, with a member for each utterance.
bool is_keyed_by_id(const fs::path& path) {
  try {
    const std::optional<io::Line> first = JsonRecords(path, true).next();
    if (!first) return false;
    const Fields member(*first);
    const std::vector<std::string> keys = member.keys();
    if (keys.size() != 1 || !member.is_object(keys.front()) || FieldNames(keys).others.empty())
      return false;
    const Fields whole = required(member.object(keys.front()), keys.front());
    // A record in JSON lines may also begin with a nested object, but one of its later keys is then
    // the audio's path.
    JsonRecords members(path, true);
    for (int tried = 0; tried < RepeatedFiles::kRecordsStudied; ++tried) {
      const std::optional<io::Line> next = members.next();
      if (!next) break;
      if (FieldNames(Fields(*next).keys())[kPath]) return false;
    }
    return FieldNames(whole.keys())[kPath].has_value();
  } catch (const IoError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

// The lines of a manifest mostly have the same keys, whose meaning is worked out once.
const FieldNames& names_of(const Fields& fields, FieldNames& last) {
  std::vector<std::string> keys = fields.keys();
  if (keys != last.names) last = FieldNames(std::move(keys));
  return last;
}

// Returns the audio's path, or an empty string if the record has none or nests it in an object.
std::string path_in(const Fields& fields, const FieldNames& names) {
  // NeMo prefers `audio_filename` to `audio_filepath`.
  if (fields.has("audio_filename")) return fields.text("audio_filename").value_or("");
  if (!names[kPath] || fields.is_object(names.name_of(kPath))) return "";
  return fields.text(names.name_of(kPath)).value_or("");
}

class NemoManifest : public Source {
 public:
  NemoManifest(const fs::path& path, std::shared_ptr<SourceContext> context)
      : Source(path, std::move(context)), is_keyed_(is_keyed_by_id(path)) {
    RepeatedFiles repeats;
    for_each_record(RepeatedFiles::kRecordsStudied,
                    [&](int64_t, const Fields& fields, const FieldNames& names) {
                      repeats.add(path_in(fields, names));
                    });
    files_repeat_ = repeats.found();
  }

  void list(const Visit& visit) const override {
    JsonRecords records(path(), is_keyed_);
    FieldNames names;
    while (const auto record = records.next()) {
      bool skipped = false;
      Entry entry = described(path(), record->number, [&](Entry& into) {
        const Fields fields = fields_of(*record, into.id);
        skipped = fields.is_true("_skipme");
        if (!skipped) describe(fields, names_of(fields, names), into);
      });
      if (!skipped) visit(std::move(entry));
    }
  }

  std::vector<fs::path> search_folders() const override {
    return {folder_of(path()), fs::current_path()};
  }

 protected:
  std::string transcript_advice() const override {
    return R"(Give it under `text`, and write "" where nothing is said.)";
  }

 private:
  // Sets `id` if the record is listed under one.
  Fields fields_of(const io::Line& record, std::string& id) const {
    Fields fields(record);
    if (!is_keyed_) return fields;
    const std::vector<std::string> keys = fields.keys();
    if (keys.size() != 1)
      reject("bad JSON", "this is not an id with an object after it. Correct it.");
    id = keys.front();
    return required(fields.object(id), id);
  }

  // Visits up to `most` records, and passes over broken ones: list() reports those.
  template <class Use>
  void for_each_record(int64_t most, const Use& use) const {
    JsonRecords records(path(), is_keyed_);
    FieldNames names;
    for (std::optional<io::Line> record; most-- > 0 && (record = records.next());) {
      try {
        std::string id;
        const Fields fields = fields_of(*record, id);
        use(record->number, fields, names_of(fields, names));
      } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch)
      }
    }
  }

  void describe(const Fields& fields, const FieldNames& names, Entry& entry) const {
    if (names[kId]) entry.id = fields.text(names.name_of(kId)).value_or("");
    const std::optional<std::string> text = transcript_of(fields, names);
    entry.text = text.value_or("");
    entry.lacks_text = !text;
    if (context().options.keeps_records) entry.record = fields.as_json();
    if (names.language) entry.language = fields.as_written(names.names[*names.language]);
    if (names[kChannel] && fields.text(names.name_of(kChannel)) != "average") {
      const std::vector<int> channels = fields.channels(names.name_of(kChannel));
      if (!channels.empty()) entry.audio.channel = channels.front();
    }
    // SpeechBrain and Hugging Face's data sets may nest the path, with its span, in an object.
    if (names[kPath] && fields.is_object(names.name_of(kPath))) {
      const Fields inner = required(fields.object(names.name_of(kPath)), names.name_of(kPath));
      const FieldNames inner_names(inner.keys());
      const bool has_span =
          inner_names[kStart] || inner_names[kEnd] || !inner_names.unclear_spans.empty();
      if (has_span && !inner_names[kEnd] && !inner_names[kDuration] &&
          (names[kEnd] || names[kDuration])) {
        reject("bad field",
               "the span begins inside `{}`, and ends outside. Put its times together.",
               names.name_of(kPath));
      }
      describe_place(has_span ? inner : fields, has_span ? inner_names : names,
                     path_in(inner, inner_names), entry);
    } else {
      describe_place(fields, names, path_in(fields, names), entry);
    }
    if (entry.make_audio || tars().empty()) return;
    // The original, untarred manifest may lie beside the tars too. Its paths contain folders,
    // whereas the names of tar members do not.
    const std::string name = entry.audio.path;
    const auto shard = shard_of(fields);
    if ((shard && name.find('/') == std::string::npos) || !can_find(name))
      tars().place_of(name, shard, entry.line).attach_to(entry);
  }

  void describe_place(const Fields& fields, const FieldNames& names, const std::string& written,
                      Entry& entry) const {
    if (written.empty())
      reject("bad field",
             "there is no `audio_filepath`. Add the audio file's path under that key.");
    if (names[kEnd] && !names[kStart] && FieldNames(fields.null_keys())[kStart])
      reject_blank_start();
    const UtteranceRecord record{
        names, [&](size_t index) { return fields.as_written(names.names[index]); },
        [&](FieldNames::Role role) { return fields.seconds(names.name_of(role)); }};
    describe_audio(*this, record, written, files_repeat_, entry);
  }

  std::optional<std::string> transcript_of(const Fields& fields, const FieldNames& names) const {
    if (auto text = fields.text("text")) return text;
    if (const auto file = fields.text("text_filepath")) return read_transcript(find(*file));
    if (auto text = fields.text("normalized_text")) return text;
    if (names[kText] && fields.is_text(names.name_of(kText)))
      return fields.text(names.name_of(kText));
    // `words` may be a count or a list, and `sentence` a number, so a later name may hold the text.
    std::vector<std::string> keys = names.names;
    std::erase_if(keys, [&](const std::string& key) { return !fields.is_text(key); });
    if (const FieldNames of_text(std::move(keys)); of_text[kText])
      return fields.text(of_text.name_of(kText));
    if (fields.has("token_labels")) {
      reject("bad field", "`token_labels` is not read. Give the transcript as `text`.");
    }
    return std::nullopt;
  }

  static std::optional<int64_t> shard_of(const Fields& fields) {
    return fields.number("shard_id", 0, 1e15, "the number of a tar");
  }

  TarredSet::LinesByName lines_of_shard(std::optional<int64_t> shard) const {
    TarredSet::LinesByName lines;
    for_each_record(INT64_MAX, [&](int64_t line, const Fields& fields, const FieldNames& names) {
      if (shard_of(fields) == shard) lines[path_in(fields, names)].push_back(line);
    });
    std::erase_if(lines, [](const auto& each) { return each.second.size() == 1; });
    return lines;
  }

  const TarredSet& tars() const {
    const std::lock_guard lock(mutex_);
    if (!tars_)
      tars_.emplace(path(), context(), [this](auto shard) { return lines_of_shard(shard); });
    return *tars_;
  }

  const bool is_keyed_;
  bool files_repeat_ = false;
  mutable std::mutex mutex_;
  mutable std::optional<TarredSet> tars_;
};

}  // namespace

std::unique_ptr<Source> open_nemo_manifest(const fs::path& path,
                                           std::shared_ptr<SourceContext> context) {
  return std::make_unique<NemoManifest>(path, std::move(context));
}

}  // namespace headroom::data
