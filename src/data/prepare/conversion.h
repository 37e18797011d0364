#pragma once

#include <optional>

#include "data/features/front_end.h"
#include "data/prepare/entry_workers.h"

namespace headroom::data {

// Turns an entry's content into what a store holds. Thread-safe.
class Conversion {
 public:
  // Without a front end, audio is kept as it is.
  explicit Conversion(const std::optional<FrontEndConfig>& front_end);

  // Throws a BadInput for a bad entry. Refuses stored features that do not match the front end.
  void operator()(Content content, ReadEntry& into) const;

 private:
  void convert_audio(Audio audio, ReadEntry& into) const;
  void convert_features(StoredFeatures features, ReadEntry& into) const;

  std::optional<FrontEnd> front_end_;
};

}  // namespace headroom::data
