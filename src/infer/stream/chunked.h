#pragma once

#include "infer/stream/stream_batch.h"
#include "infer/transcript.h"
#include "run/recovery.h"

namespace headroom::infer {

// Decodes each utterance as a stream, as many at once as the budget allows. The transcripts have
// labels and delays, but no text.
std::vector<Transcript> decode_in_chunks(const StreamModel& model,
                                         std::span<const data::Utterance> utterances,
                                         const run::Recovery& recovery,
                                         const run::IncidentSink& report);

}  // namespace headroom::infer
