#include "families/quartznet/config.h"

#include <algorithm>

#include "base/error.h"
#include "nn/keys.h"

namespace headroom::quartznet {

void Config::declare(Schema& schema) {
  const std::string key = "model.quartznet.";
  schema.add(key + "channels", channels, nn::kWidth,
             "Channels of the first block, each kind of residual block, and the last two");
  schema.add(key + "taps", taps, {1, 1023}, "Taps of those blocks' depthwise convolutions");
  schema.add(key + "copies", copies, {1, 16}, "Copies of each kind of residual block");
  schema.add(key + "units", units, {1, 16}, "Convolutions in a residual block");
}

void Config::validate() const {
  constexpr size_t kMostKinds = 64;
  if (channels.size() < 3 || channels.size() > kMostKinds || taps.size() != channels.size()) {
    refuse("model.quartznet has {} channels and {} taps. Give both the same number, from 3 to {}.",
           channels.size(), taps.size(), kMostKinds);
  }
  if (taps.back() != 1 ||
      std::any_of(taps.begin(), taps.end(), [](int count) { return count % 2 == 0; }))
    refuse("model.quartznet.taps must be odd, and the last must be 1.");
}

Config Config::without_copies() const {
  Config plain{{}, {}, 1, channels.size() > 3 ? units : 1};
  for (size_t kind = 0; kind < channels.size(); ++kind) {
    const int count = kind > 0 && kind + 2 < channels.size() ? copies : 1;
    plain.channels.insert(plain.channels.end(), count, channels[kind]);
    plain.taps.insert(plain.taps.end(), count, taps[kind]);
  }
  return plain;
}

}  // namespace headroom::quartznet
