#pragma once

#include "infer/hearing.h"
#include "infer/jobs/job.h"
#include "infer/jobs/manifest_lines.h"

namespace headroom::infer {

// A job that listens to every entry of some sources, and writes a manifest: `label` or `align`.
struct Annotation {
  std::string activity;
  std::vector<fs::path> sources;
  data::SourceOptions source_options;
  data::OnBad on_bad;
  double window_seconds;
  Settings settings;  // Those that the results depend on, beside the model's.
  bool makes_pieces;
  // It may add remarks to the entry, or reject it.
  std::function<std::vector<Passage>(data::ReadEntry&, Hearing&)> annotate;

  struct Files {
    fs::path manifest, ctm, srt;  // The last two are optional.
  } files;
};

// Collective. `job` is that of the manifest.
void annotate(const comm::World& world, Inference& inference, Job& job,
              const Annotation& annotation);

}  // namespace headroom::infer
