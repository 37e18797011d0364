#include "data/sources/lhotse/cut_set.h"

#include <algorithm>
#include <mutex>

#include "data/sources/json_records.h"
#include "data/sources/lhotse/cut_audio.h"
#include "data/sources/lhotse/cut_features.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"
#include "io/retry.h"

namespace headroom::data {
namespace {

using lhotse::Cut;
using lhotse::Listing;
using lhotse::Supervision;

constexpr int kCutsTried = 64;  // How many cuts are sampled to decide for the whole set.

Cut cut_of(const io::Line& record) {
  const Fields fields(record);
  Cut cut(fields, fields.text("type").value_or(""));
  if (cut.duration == 0 || cut.first_data() == nullptr) {
    reject("empty audio", "this cut is empty, or all padding. Remove it.");
  }
  return cut;
}

bool lies_within(const Supervision& supervision, const Cut& cut) {
  return supervision.start >= -kEndToleranceSeconds && supervision.start < cut.duration &&
         supervision.start + supervision.duration <= cut.duration + kEndToleranceSeconds;
}

// Times are rounded, so a supervision that nearly fills its cut stands for all of it.
bool keeps_whole(const Cut& cut, const Supervision& supervision) {
  return supervision.start <= kEndToleranceSeconds &&
         supervision.start + supervision.duration >= cut.duration - kEndToleranceSeconds;
}

Cut within_times_of(const Supervision& supervision, Cut cut) {
  const double start = std::max(supervision.start, 0.0);
  const double end = std::min(supervision.start + supervision.duration, cut.duration);
  if (end <= start) reject("empty audio", "the supervision `{:.200}` is empty.", supervision.id);
  cut.start += start;
  cut.duration = end - start;
  return cut;
}

Cut on_channels_of(const Supervision& supervision, Cut cut) {
  const auto has_channel = [&](int channel) {
    return std::count(cut.channels.begin(), cut.channels.end(), channel) > 0;
  };
  if (!supervision.channels.empty() &&
      std::all_of(supervision.channels.begin(), supervision.channels.end(), has_channel)) {
    cut.channels = supervision.channels;
  }
  return cut;
}

class CutSet : public Source {
 public:
  CutSet(const fs::path& path, std::vector<fs::path> files, std::shared_ptr<SourceContext> context)
      : Source(path, std::move(context)),
        files_(std::move(files)),
        folders_(recipe_folders(folder_of(files_.front()))),
        prefers_features_(prefers_features()) {}

  void list(const Visit& visit) const override {
    for (const fs::path& file : files_) {
      JsonRecords records(file);
      for (int64_t index = 0; const auto record = records.next(); ++index) {
        std::optional<Cut> cut;
        Entry broken = described(file, record->number, [&](Entry&) { cut = cut_of(*record); });
        if (cut) {
          list_utterances(std::move(*cut), {*this, file, index}, record->number, visit);
        } else {
          visit(std::move(broken));
        }
      }
    }
  }

  std::vector<fs::path> search_folders() const override { return folders_; }

 protected:
  std::string transcript_advice() const override {
    return "Give the cut a supervision with `text`.";
  }
  std::vector<fs::path> listings() const override { return files_; }

 private:
  // A cut gives an utterance for each supervision, as icefall's trim_to_supervisions does.
  void list_utterances(Cut cut, const Listing& listing, int64_t line, const Visit& visit) const {
    std::vector<Supervision> supervisions = std::exchange(cut.supervisions, {});
    const size_t stated = supervisions.size();
    std::erase_if(supervisions, [&](const Supervision& each) { return !lies_within(each, cut); });
    if (supervisions.empty()) {
      return visit(described(listing.file, line, [&](Entry& entry) {
        if (stated > 0) {
          reject("partial transcript",
                 "the cut holds only part of its supervision. Use `trim_to_supervisions`.");
        }
        describe(cut, listing, entry);
        entry.lacks_text = true;
      }));
    }
    for (const Supervision& supervision : supervisions) {
      visit(described(listing.file, line, [&](Entry& entry) {
        const bool is_whole = stated == 1 && keeps_whole(cut, supervision);
        describe(on_channels_of(supervision, is_whole ? cut : within_times_of(supervision, cut)),
                 listing, entry);
        if (supervisions.size() > 1) entry.id = supervision.id;
        entry.text = supervision.text.value_or("");
        entry.lacks_text = !supervision.text;
        entry.language = supervision.language;
        if (context().options.keeps_records && supervision.fields)
          entry.record = supervision.fields->as_json();
        if (supervisions.size() < stated) {
          entry.remark = "shared their cut with a part of another supervision, which was left out";
        }
      }));
    }
  }

  void describe(const Cut& cut, const Listing& listing, Entry& entry) const {
    entry.id = cut.id;
    entry.audio.duration = cut.duration;
    entry.has_offset = true;
    const Cut& data = *cut.first_data();
    if (data.features && (prefers_features_ || !data.recording)) {
      lhotse::CutFeatures features = lhotse::features_of(cut, listing);
      entry.audio.path = features.needs;
      if (cut.kind == Cut::Kind::kData && cut.recording && cut.recording->transforms.empty() &&
          listing.index == 0) {
        entry.original_audio = [cut, this, file = listing.file](AudioReader& reader) {
          return lhotse::audio_of(cut, {*this, file, 0}).make(reader);
        };
      }
      entry.load_features = [this, load = std::move(features.load)] {
        LilcomRounding rounding = writers_rounding();
        return load(rounding);
      };
    } else {
      lhotse::CutAudio audio = lhotse::audio_of(cut, listing);
      entry.audio.path = audio.needs;
      entry.make_audio = std::move(audio.make);
      entry.plain_audio = std::move(audio.plain);
    }
  }

  // Whether one of the first cuts passes the test. What is wrong with them is reported elsewhere.
  bool any_of_first_cuts(const std::function<bool(const Cut&, const Listing&)>& test) const {
    JsonRecords records(files_.front());
    for (int index = 0; index < kCutsTried; ++index) {
      const std::optional<io::Line> record = records.next();
      if (!record) break;
      try {
        if (test(cut_of(*record), {*this, files_.front(), index})) return true;
      } catch (const IoError&) {
        throw;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      }
    }
    return false;
  }

  bool prefers_features() const {
    const SourceOptions::Prefer prefer = context().options.prefer;
    if (prefer != SourceOptions::Prefer::kAuto) return prefer == SourceOptions::Prefer::kFeatures;
    return !any_of_first_cuts([&](const Cut& cut, const Listing& listing) {
      return can_find(lhotse::audio_of(cut, listing).needs);
    });
  }

  // Finds the lilcom rounding of the whole set from its first cuts. Deciding per matrix would not
  // do: a short matrix may drift too little to reveal the wrong rounding, yet enough to spoil its
  // values.
  LilcomRounding writers_rounding() const {
    const std::lock_guard lock(mutex_);
    if (rounding_) return *rounding_;
    LilcomRounding rounding = LilcomRounding::kUnknown;
    any_of_first_cuts([&](const Cut& cut, const Listing& listing) {
      lhotse::features_of(cut, listing).load(rounding);
      return rounding != LilcomRounding::kUnknown;
    });
    return rounding_.emplace(rounding);
  }

  const std::vector<fs::path> files_, folders_;
  const bool prefers_features_;
  mutable std::mutex mutex_;
  mutable std::optional<LilcomRounding> rounding_;
};

}  // namespace

bool is_cut(const Fields& fields) {
  return fields.has("supervisions") || fields.has("tracks") || fields.has("feat_value");
}

std::unique_ptr<Source> open_cuts(const fs::path& path, std::vector<fs::path> files,
                                  std::shared_ptr<SourceContext> context) {
  return std::make_unique<CutSet>(path, std::move(files), std::move(context));
}

}  // namespace headroom::data
