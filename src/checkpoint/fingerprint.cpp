#include "checkpoint/fingerprint.h"

#include "comm/heartbeat.h"

namespace headroom::checkpoint {

uint64_t fingerprint_of(const formats::TensorSource& weights, int reader, int readers) {
  Fingerprint fingerprint;
  int turn = 0;
  for (const auto& [name, shape] : weights.shapes()) {
    if (turn++ % readers != reader) continue;
    formats::for_each_chunk(shape, [&, &tensor = name](int64_t first, int64_t count) {
      fingerprint.add(tensor, first, weights.read(tensor, first, count));
      comm::heartbeat::beat();
    });
  }
  return fingerprint.value();
}

}  // namespace headroom::checkpoint
