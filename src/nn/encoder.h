#pragma once

#include "nn/layers.h"

namespace headroom::nn {

// The part of a model that its family defines. Recognizer puts the heads on it.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // From the front end's frames to fewer frames of width() channels.
  virtual Tensor operator()(Tensor features, const Mode& mode) const = 0;
  virtual int width() const = 0;
};

}  // namespace headroom::nn
