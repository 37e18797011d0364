#pragma once

#include "data/sources/lhotse/cut.h"
#include "data/sources/lhotse/shar.h"

namespace headroom::data::lhotse {

struct CutAudio {
  fs::path needs;  // The first file that is needed, as the manifest spells it.
  std::function<Audio(AudioReader&)> make;
  std::optional<AudioSpan> plain;  // As Entry::plain_audio.
};

// Returns a function that produces the cut's samples; nothing is read yet. The cut must have a
// recording, and must not be padding. Throws a BadInput for a bad cut, and refuses an unknown
// transform or kind of audio source.
CutAudio audio_of(const Cut& cut, const Listing& listing);

}  // namespace headroom::data::lhotse
