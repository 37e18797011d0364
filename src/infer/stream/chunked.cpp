#include "infer/stream/chunked.h"

#include "base/units.h"

namespace headroom::infer {
namespace {

// The utterances come longest first.
void decode_together(const StreamModel& model, std::span<const data::Utterance* const> utterances,
                     const std::function<Transcript&(const data::Utterance*)>& transcript_of) {
  StreamBatch batch(model, static_cast<int>(utterances.size()));
  std::vector<StreamBatch::Arrived> streams;
  std::vector<Transcript> transcripts(utterances.size(), {.decoded = true});
  std::vector<std::vector<int64_t>> emitted_at(utterances.size());
  for (const data::Utterance* each : utterances)
    streams.push_back(
        {each->id, each->features, 0, each->frames, &transcripts[streams.size()].labels});
  while (true) {
    const int64_t chunk = batch.next_chunk();
    std::erase_if(streams, [&](const auto& each) {
      return model.windows.frames(chunk, each.end_frame) == 0;
    });
    if (streams.empty()) break;
    batch.advance(streams);
    for (size_t i = 0; i < streams.size(); ++i)
      emitted_at[i].resize(transcripts[i].labels.size(), model.windows.end(chunk));
  }
  for (size_t i = 0; i < utterances.size(); ++i) {
    transcripts[i].delay = delay_of(*utterances[i], transcripts[i].labels, emitted_at[i]);
    transcript_of(utterances[i]) = std::move(transcripts[i]);
  }
}

}  // namespace

// A batch that fails is tried again in halves, until the utterance at fault is alone.
std::vector<Transcript> decode_in_chunks(const StreamModel& model,
                                         std::span<const data::Utterance> utterances,
                                         const run::Recovery& recovery,
                                         const run::IncidentSink& report) {
  if (const int64_t needed = model.bytes_for(1); needed > recovery.budget().limit) {
    refuse(
        "one stream needs {}, and there is room for {}. Lower decode.chunk_ms or "
        "decode.left_context_ms.",
        format_bytes(needed), format_bytes(recovery.budget().limit));
  }
  std::vector<Transcript> transcripts(utterances.size());
  const auto transcript_of = [&](const data::Utterance* each) -> Transcript& {
    return transcripts[each - utterances.data()];
  };
  std::vector<const data::Utterance*> order;
  for (const data::Utterance& each : utterances) order.push_back(&each);
  std::ranges::stable_sort(order, std::greater(), &data::Utterance::frames);

  size_t most = order.size();
  while (most > 1 && model.bytes_for(static_cast<int>(most)) > recovery.budget().reserved)
    most /= 2;
  for (std::span<const data::Utterance* const> left = order; !left.empty();) {
    const auto some = left.first(std::min(most, left.size()));
    const bool is_alone = some.size() == 1;
    const auto ran_out = [&](const char* message) {
      if (recovery.stops_at_oom()) fail("out of memory, and memory.on_oom is stop");
      model.arena.release_when_idle();
      report({"oom", is_alone ? "skipped" : "retried", message, {{some.begin(), some.end()}}});
    };
    bool is_done = is_alone;
    try {
      decode_together(model, some, transcript_of);
      is_done = true;
    } catch (run::Incident& non_finite) {
      non_finite.batch.utterances = {some.front()};
      if (is_alone) report(non_finite);
      transcript_of(some.front()).finite = !is_alone;
    } catch (const OutOfMemory& error) {
      ran_out(error.what());
    } catch (const std::bad_alloc&) {
      ran_out("the host ran out of memory");
    }
    if (is_done) {
      left = left.subspan(some.size());
    } else {
      most = some.size() / 2;
    }
  }
  return transcripts;
}

}  // namespace headroom::infer
