#include "device/cuda/dnn_lstm.h"

#include <array>

#include "kernels/nn/copy.h"

#include "device/cuda/library_types.h"

namespace headroom::cuda {
namespace {

using Rnn = Owned<cudnnRNNDescriptor_t, cudnnDestroyRNNDescriptor>;
using Sequences = Owned<cudnnRNNDataDescriptor_t, cudnnDestroyRNNDataDescriptor>;
using TensorShape = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

constexpr std::string_view kDescribingLstm = "to describe an LSTM";

}  // namespace

// The descriptors and the memory of one call.
class DnnLstm::Layer {
 public:
  Layer(const DnnLstm& owner, const LstmCall& call) : handle_(owner.handle_.get()), call_(call) {
    const LstmShape& s = call.shape;
    const cudnnDataType_t type = cudnn_type(s.type);
    const std::array<int, 3> dimensions = {1, s.sequences, s.width};
    const std::array<int, 3> strides = {s.sequences * s.width, s.width, 1};
    const auto takes = [](cudnnStatus_t status) { return accepted(status, kDescribingLstm); };
    const bool described =
        takes(cudnnSetRNNDescriptor_v8(
            rnn.get(), CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS,
            CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, type, CUDNN_DATA_FLOAT, cudnn_math(s.type),
            s.width, s.width, s.width, 1, owner.no_dropout_.get(), CUDNN_RNN_PADDED_IO_DISABLED)) &&
        takes(cudnnSetRNNDataDescriptor(rows.get(), type, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED,
                                        s.steps, s.sequences, s.width, call.lengths.data(),
                                        nullptr)) &&
        takes(
            cudnnSetTensorNdDescriptor(state.get(), type, 3, dimensions.data(), strides.data())) &&
        takes(cudnnGetRNNWeightSpaceSize(handle_, rnn.get(), &weight_bytes)) &&
        takes(cudnnGetRNNTempSpaceSizes(handle_, rnn.get(), CUDNN_FWD_MODE_TRAINING, rows.get(),
                                        &workspace_bytes, &reserve_bytes));

    // The reserve starts with cuDNN's copy of the weights, and the workspace with their gradients.
    const int64_t lead = round_up<int64_t>(weight_bytes, Carver::kAlignment);
    const LstmBytes planned = cuda_lstm_bytes(s);
    usable = described && lead + static_cast<int64_t>(reserve_bytes) <= planned.reserve &&
             lead + static_cast<int64_t>(workspace_bytes) <= planned.workspace;
    reserve = call.reserve.plus_bytes(lead).address;
    workspace = call.workspace.plus_bytes(lead).address;
  }

  // Calls `visit(ours, theirs, elements)` for each gate's part of each of `tensors`, whose
  // elements have `type`. cuDNN numbers the gates in PyTorch's order, the input's first.
  template <class Visit>
  void for_each_part(const LstmTensors& tensors, DType type, Pointer space, Visit visit) const {
    const auto matrix_shape = create<TensorShape>(kDescribingLstm, cudnnCreateTensorDescriptor);
    const auto bias_shape = create<TensorShape>(kDescribingLstm, cudnnCreateTensorDescriptor);
    const int64_t width = call_.shape.width;
    for (int part = 0; part < 8; ++part) {
      Pointer matrix;
      Pointer bias;
      check(cudnnGetRNNWeightParams(handle_, rnn.get(), 0, weight_bytes, space.address, part,
                                    matrix_shape.get(), &matrix.address, bias_shape.get(),
                                    &bias.address),
            kDescribingLstm);
      const Pointer our_matrix = part < 4 ? tensors.input_weight : tensors.hidden_weight;
      const Pointer our_bias = part < 4 ? tensors.input_bias : tensors.hidden_bias;
      visit(our_matrix.plus(part % 4 * width * width, type), matrix, width * width);
      visit(our_bias.plus(part % 4 * width, type), bias, width);
    }
  }

  Rnn rnn = create<Rnn>(kDescribingLstm, cudnnCreateRNNDescriptor);
  Sequences rows = create<Sequences>(kDescribingLstm, cudnnCreateRNNDataDescriptor);
  TensorShape state = create<TensorShape>(kDescribingLstm, cudnnCreateTensorDescriptor);
  size_t weight_bytes = 0, workspace_bytes = 0, reserve_bytes = 0;
  void* reserve;
  void* workspace;
  bool usable;

 private:
  cudnnHandle_t handle_;
  const LstmCall& call_;
};

DnnLstm::DnnLstm(Device& device)
    : device_(device),
      handle_(create<decltype(handle_)>("to start", cudnnCreate)),
      no_dropout_(create<decltype(no_dropout_)>(kDescribingLstm, cudnnCreateDropoutDescriptor)) {
  check(cudnnSetStream(handle_.get(), static_cast<cudaStream_t>(device.queue().stream)),
        "to start");
  check(cudnnSetDropoutDescriptor(no_dropout_.get(), handle_.get(), 0, nullptr, 0, 0),
        kDescribingLstm);
}

bool DnnLstm::forward(const LstmCall& call) {
  const Layer layer(*this, call);
  if (!layer.usable) return false;
  const DType type = call.shape.type;
  layer.for_each_part(call.weights, type, call.reserve,
                      [&](Pointer ours, Pointer theirs, int64_t n) {
                        device_.copy(theirs, ours, n * size_of(type));
                      });
  check(cudnnRNNForward(handle_.get(), layer.rnn.get(), CUDNN_FWD_MODE_TRAINING,
                        call.device_lengths, layer.rows.get(), call.x.address, layer.rows.get(),
                        call.y.address, layer.state.get(), nullptr, nullptr, layer.state.get(),
                        nullptr, nullptr, layer.weight_bytes, call.reserve.address,
                        layer.workspace_bytes, layer.workspace, layer.reserve_bytes, layer.reserve),
        "in an LSTM");
  return true;
}

bool DnnLstm::backward(const LstmCall& call) {
  const Layer layer(*this, call);
  if (!layer.usable) return false;
  check(cudnnRNNBackwardData_v8(handle_.get(), layer.rnn.get(), call.device_lengths,
                                layer.rows.get(), call.y.address, call.dy.address, layer.rows.get(),
                                call.dx.address, layer.state.get(), nullptr, nullptr, nullptr,
                                layer.state.get(), nullptr, nullptr, nullptr, layer.weight_bytes,
                                call.reserve.address, layer.workspace_bytes, layer.workspace,
                                layer.reserve_bytes, layer.reserve),
        "in an LSTM's gradient");
  device_.zero(call.workspace, static_cast<int64_t>(layer.weight_bytes));
  check(cudnnRNNBackwardWeights_v8(
            handle_.get(), layer.rnn.get(), CUDNN_WGRAD_MODE_ADD, call.device_lengths,
            layer.rows.get(), call.x.address, layer.state.get(), nullptr, layer.rows.get(),
            call.y.address, layer.weight_bytes, call.workspace.address, layer.workspace_bytes,
            layer.workspace, layer.reserve_bytes, layer.reserve),
        "in an LSTM's gradient");
  const DType type = call.shape.type;
  layer.for_each_part(call.gradients, wide(type), call.workspace,
                      [&](Pointer ours, Pointer theirs, int64_t count) {
                        device_.run(type, kernels::AddToWide{theirs, ours, count});
                      });
  return true;
}

}  // namespace headroom::cuda
