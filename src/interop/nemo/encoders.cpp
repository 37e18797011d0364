#include "interop/nemo/encoders.h"

#include <algorithm>

namespace headroom::interop::nemo {

const EncoderFormat& Encoders::of(const nn::ModelConfig& model) const {
  const auto found =
      std::ranges::find(formats, model.family().traits().name, &EncoderFormat::family);
  if (found == formats.end()) throw std::logic_error("this family has no encoder in NeMo");
  return *found;
}

}  // namespace headroom::interop::nemo
