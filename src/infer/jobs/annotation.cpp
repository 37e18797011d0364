#include "infer/jobs/annotation.h"

#include "base/checksum.h"
#include "base/unicode.h"
#include "data/prepare/conversion.h"
#include "data/prepare/survey.h"
#include "infer/jobs/word_files.h"
#include "io/names.h"
#include "io/new_path.h"

namespace headroom::infer {
namespace {

// Marks an entry as bad for what can be seen without its audio.
void screen(data::Entry& entry, const Inference& inference, const Annotation& annotation) {
  if (entry.problem) return;
  if (!inference.takes_language(entry.language)) {
    entry.problem.emplace(
        "unknown language",
        fmt::format("this model lacks the language `{:.60}`. Set data.lang to a related one.",
                    entry.language));
  } else if (annotation.makes_pieces && !entry.is_in_own_file()) {
    entry.problem.emplace("audio in no file",
                          "a manifest cannot point to a piece of this audio, which is no plain "
                          "file. Save it as one.");
  } else if (!is_utf8(entry.audio.path.native())) {
    entry.problem.emplace("bad file name",
                          "this file's name is not UTF-8, so no manifest can hold it. Rename it.");
  }
}

// They are refused before hours of work.
void refuse_plainly_bad_entries(const data::Sources& sources, const Inference& inference,
                                const Annotation& annotation) {
  constexpr int64_t kMostListed = 50;
  data::Report report;
  for (const auto& source : sources) {
    source->for_each([&](data::Entry entry) {
      screen(entry, inference, annotation);
      if (!entry.problem || report.rejected() == kMostListed) return;
      data::Findings findings;
      data::ReadEntry{.entry = std::move(entry)}.add_to(findings);
      report.add(findings);
    });
  }
  if (report.rejected() == 0) return;
  report.refuse_bad_entries(true,
                            report.rejected() == kMostListed ? " Only the first are listed." : "");
}

uint64_t hash_of(const data::Entry& entry) {
  const data::AudioSpan& span = entry.audio;
  return checksum(fmt::format("{}\n{}\n{} {} {}\n{}\n{}\n{}\n{}", entry.source->path().string(),
                              span.path.string(), span.offset, span.duration,
                              span.channel.value_or(-1), entry.id, entry.text, entry.language,
                              entry.record));
}

Job::Plan plan_for(const data::Sources& sources, const Inference& inference,
                   const Annotation& annotation) {
  const data::Survey refuses_what_has_no_audio(sources);
  if (annotation.on_bad == data::OnBad::kStop)
    refuse_plainly_bad_entries(sources, inference, annotation);
  return {inference.fingerprint(annotation.settings), divide([&](const EntryVisit& visit) {
            for (const auto& source : sources)
              source->for_each(
                  [&](const data::Entry& entry) { visit(entry.audio.duration, hash_of(entry)); });
          })};
}

// One rank's share of the work.
class Annotator {
 public:
  Annotator(Inference& inference, Job& job, const Annotation& annotation)
      : inference_(inference), job_(job), annotation_(annotation), queue_(inference.evaluator) {}

  void run(const data::Sources& sources) {
    const data::Conversion to_features(inference_.saved.front_end);
    const auto convert = [&](data::Content content, data::ReadEntry& read) {
      auto* audio = std::get_if<data::Audio>(&content);
      const double longest = annotation_.window_seconds + data::kEndToleranceSeconds;
      if (audio == nullptr ||
          std::ssize(audio->samples) <= data::samples_in(longest, audio->sample_rate))
        return to_features(std::move(content), read);
      read.is_long = true;
      read.length.sample_rate = audio->sample_rate;
      read.values = std::move(audio->samples);
    };
    data::read_entries(sources, job_.entries(), job_.own_parts(),
                       {convert, [&](data::ReadEntry& read) { add(std::move(read)); },
                        inference_.placement.threads, annotation_.window_seconds});
    queue_.flush();
  }

 private:
  void add(data::ReadEntry entry) {
    const auto read = std::make_shared<data::ReadEntry>(std::move(entry));
    const auto hearing = std::make_shared<Hearing>(inference_);
    screen(read->entry, inference_, annotation_);
    if (!read->entry.problem) queue_audio(*read, hearing);
    queue_.then([this, read, hearing] { finish(*read, *hearing); });
  }

  void queue_audio(data::ReadEntry& read, const std::shared_ptr<Hearing>& hearing) {
    const data::FrontEndConfig& front_end = inference_.saved.front_end;
    data::Utterance utterance{.id = read.entry.id, .language = read.entry.language};
    if (!read.is_long) {
      utterance.frames = static_cast<int>(read.values.size() / front_end.mel_bins);
      utterance.features = std::move(read.values);
      utterance.seconds = read.seconds();
      return Hearing::queue(hearing, std::move(utterance), 0, queue_);
    }
    const std::optional<data::AudioSpan> file = read.entry.in_own_file();
    WindowReader reader =
        file && read.values.empty()
            ? WindowReader(*file, annotation_.window_seconds, front_end.sample_rate)
            : WindowReader::over(
                  {std::move(read.values), static_cast<int>(read.length.sample_rate)},
                  annotation_.window_seconds, front_end.sample_rate);
    Hearing::queue(hearing, utterance, reader, queue_);
  }

  void finish(data::ReadEntry& read, Hearing& hearing) {
    std::string lines;
    if (hearing.problem) read.entry.problem = hearing.problem;
    try {
      if (!read.entry.problem)
        lines = manifest_lines(read, annotation_.annotate(read, hearing), annotation_.makes_pieces);
    } catch (const BadInput& problem) {
      read.entry.problem = problem;
    }
    if (!read.entry.problem && !read.entry.is_in_own_file())
      read.remarks.emplace_back(
          "are in no plain audio file, so only their ids lead back to their audio");
    data::Findings findings;
    read.add_to(findings);
    job_.add(lines, findings, hearing.seconds);
  }

  Inference& inference_;
  Job& job_;
  const Annotation& annotation_;
  DecodeQueue queue_;
};

// The manifest comes last, since it is the sign that the job is done.
void publish(Job& job, const Annotation& annotation) {
  const Annotation::Files& files = annotation.files;
  const fs::path rejects = job.folder() / data::kRejectsFile;
  data::Report report = job.report(rejects);
  if (report.rejected() > 0 &&
      (annotation.on_bad == data::OnBad::kStop || report.rejected() == job.entries()))
    report.refuse_bad_entries(report.rejected() < job.entries(),
                              " The work on the others is kept.");
  report.forget(data::kLacksTranscript);
  report.forget(data::kEmptyTranscript);
  report.log_remarks();

  io::NewPath manifest(files.manifest, false);
  std::optional<io::NewPath> ctm, srt;
  write_streamed(manifest.draft(), [&](const TextSink& write) { job.for_each_line(write); });
  if (!files.ctm.empty()) write_ctm(job, ctm.emplace(files.ctm, false).draft());
  if (!files.srt.empty()) write_srt(job, srt.emplace(files.srt, true).draft());
  if (report.rejected() > 0) {
    const fs::path kept = files.manifest.string() + ".rejects";
    io::rename(rejects, kept);
    log::warn("left out {}; see {}", report.count_by_reason(), kept.string());
  }
  if (ctm) ctm->publish();
  if (srt) srt->publish();
  manifest.publish();
  job.discard();
  log::info("wrote {}, from {} entries", files.manifest.string(),
            job.entries() - report.rejected());
}

}  // namespace

void annotate(const comm::World& world, Inference& inference, Job& job,
              const Annotation& annotation) {
  data::Sources sources;
  data::SourceOptions options = annotation.source_options;
  options.keeps_records = true;
  world.patiently([&] { sources = data::open_sources(annotation.sources, options); });
  job.begin([&] { return plan_for(sources, inference, annotation); }, annotation.activity,
            inference.workers(), annotation.on_bad);
  inference.on_workers([&] { Annotator(inference, job, annotation).run(sources); });
  world.patiently([&] {
    if (world.leads()) publish(job, annotation);
  });
}

}  // namespace headroom::infer
