#pragma once

#include "infer/jobs/job.h"

// The words of a job's manifest, in other formats. Times count from the start of the audio file.
namespace headroom::infer {

// NIST's CTM: a line for each word.
void write_ctm(const Job& job, const fs::path& file);
// SubRip: a file for each recording, in a folder that exists.
void write_srt(const Job& job, const fs::path& folder);

// Writes the pieces that `produce` gives. It calls `produce` again if the disk fails.
using TextSink = std::function<void(std::string_view)>;
void write_streamed(const fs::path& file, const std::function<void(const TextSink&)>& produce);

}  // namespace headroom::infer
