#pragma once

#include "device/cuda/status.h"
#include "device/device.h"

namespace headroom::cuda {

// One LSTM layer through cuDNN. Both passes return false, having done nothing, for a layer that
// cuDNN does not support or for which it needs more than cuda_lstm_bytes. That depends on the shape
// alone, so the two passes always agree.
class DnnLstm {
 public:
  explicit DnnLstm(Device& device);
  bool forward(const LstmCall& call);
  bool backward(const LstmCall& call);

 private:
  class Layer;

  Device& device_;
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  Owned<cudnnDropoutDescriptor_t, cudnnDestroyDropoutDescriptor> no_dropout_;
};

}  // namespace headroom::cuda
