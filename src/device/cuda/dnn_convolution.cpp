#include "device/cuda/dnn_convolution.h"

#include <array>

#include "kernels/nn/copy.h"

#include "device/cuda/library_types.h"

namespace headroom::cuda {
namespace {

using TensorShape = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;
using Filter = Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor>;
using Convolution = Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor>;

constexpr std::string_view kDescribingConvolution = "to describe a convolution";

// Returns the first algorithm, in the order of cuDNN's heuristics, that is deterministic and needs
// at most `room` bytes. `rank` queries the heuristics, and `measure` queries an algorithm's
// workspace size under our own math type.
template <class Candidate, class Rank, class Measure>
std::optional<int> first_usable(size_t room, const Rank& rank, const Measure& measure) {
  std::array<Candidate, 16> candidates{};
  int count = 0;
  if (!answered(rank(static_cast<int>(candidates.size()), &count, candidates.data())))
    return std::nullopt;
  for (const Candidate& candidate : std::span(candidates).first(count)) {
    size_t bytes = 0;
    if (candidate.status == CUDNN_STATUS_SUCCESS && candidate.determinism == CUDNN_DETERMINISTIC &&
        answered(measure(candidate.algo, &bytes)) && bytes <= room) {
      return candidate.algo;
    }
  }
  return std::nullopt;
}

}  // namespace

// The sequence as an image of one row, with the channels innermost.
struct DnnConvolution::Descriptors {
  explicit Descriptors(const ConvolutionShape& s) {
    const cudnnDataType_t type = cudnn_type(s.type);
    const std::array statuses = {
        cudnnSetTensor4dDescriptor(x.get(), CUDNN_TENSOR_NHWC, type, 1, s.inputs, 1,
                                   static_cast<int>(s.input_rows())),
        cudnnSetTensor4dDescriptor(y.get(), CUDNN_TENSOR_NHWC, type, 1, s.outputs, 1, s.rows),
        cudnnSetFilter4dDescriptor(weight.get(), type, CUDNN_TENSOR_NHWC, s.outputs,
                                   s.inputs / s.groups, 1, s.taps),
        cudnnSetConvolution2dDescriptor(convolution.get(), 0, 0, 1, s.stride, 1, 1,
                                        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
        cudnnSetConvolutionGroupCount(convolution.get(), s.groups),
        cudnnSetConvolutionMathType(convolution.get(), cudnn_math(s.type))};
    for (const cudnnStatus_t status : statuses) valid = valid && status == CUDNN_STATUS_SUCCESS;
  }

  TensorShape x = create<TensorShape>(kDescribingConvolution, cudnnCreateTensorDescriptor);
  TensorShape y = create<TensorShape>(kDescribingConvolution, cudnnCreateTensorDescriptor);
  Filter weight = create<Filter>(kDescribingConvolution, cudnnCreateFilterDescriptor);
  Convolution convolution =
      create<Convolution>(kDescribingConvolution, cudnnCreateConvolutionDescriptor);
  bool valid = true;
};

DnnConvolution::DnnConvolution(Device& device)
    : device_(device), handle_(create<decltype(handle_)>("to start", cudnnCreate)) {
  check(cudnnSetStream(handle_.get(), static_cast<cudaStream_t>(device.queue().stream)),
        "to start");
}

std::optional<int> DnnConvolution::choose(const Descriptors& d, ConvolutionPass pass,
                                          size_t room) const {
  // Each of cuDNN's queries starts with the handle, two sources, the convolution and the result.
  const auto asking = [&](auto query, const auto& first, const auto& second, const auto& result) {
    return [this, query, convolution = d.convolution.get(), a = first.get(), b = second.get(),
            c = result.get()](auto... rest) {
      return query(handle_.get(), a, b, convolution, c, rest...);
    };
  };
  if (!d.valid) return std::nullopt;
  if (pass == ConvolutionPass::kResult) {
    return first_usable<cudnnConvolutionFwdAlgoPerf_t>(
        room, asking(cudnnGetConvolutionForwardAlgorithm_v7, d.x, d.weight, d.y),
        asking(cudnnGetConvolutionForwardWorkspaceSize, d.x, d.weight, d.y));
  }
  if (pass == ConvolutionPass::kInputGradient) {
    return first_usable<cudnnConvolutionBwdDataAlgoPerf_t>(
        room, asking(cudnnGetConvolutionBackwardDataAlgorithm_v7, d.weight, d.y, d.x),
        asking(cudnnGetConvolutionBackwardDataWorkspaceSize, d.weight, d.y, d.x));
  }
  return first_usable<cudnnConvolutionBwdFilterAlgoPerf_t>(
      room, asking(cudnnGetConvolutionBackwardFilterAlgorithm_v7, d.x, d.y, d.weight),
      asking(cudnnGetConvolutionBackwardFilterWorkspaceSize, d.x, d.y, d.weight));
}

bool DnnConvolution::run(const ConvolutionCall& call) {
  const ConvolutionShape& s = call.shape;
  const Descriptors d(s);
  // cuDNN gives the weight's gradient in the weight's type, so it first goes to the workspace.
  Carver memory(call.workspace, cuda_convolution_bytes(s));
  const Pointer dweight = memory.take(s.weight_size(), s.type);
  void* const workspace = call.workspace.plus_bytes(memory.used()).address;
  const auto room = static_cast<size_t>(cuda_convolution_bytes(s) - memory.used());

  const std::pair key(s, call.pass);
  if (!algorithms_.contains(key)) algorithms_.emplace(key, choose(d, call.pass, room));
  std::optional<int>& algorithm = algorithms_[key];
  if (!algorithm) return false;

  constexpr float kOne = 1, kZero = 0;
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
  if (call.pass == ConvolutionPass::kResult) {
    status = cudnnConvolutionForward(handle_.get(), &kOne, d.x.get(), call.x.address,
                                     d.weight.get(), call.weight.address, d.convolution.get(),
                                     static_cast<cudnnConvolutionFwdAlgo_t>(*algorithm), workspace,
                                     room, &kZero, d.y.get(), call.y.address);
  } else if (call.pass == ConvolutionPass::kInputGradient) {
    status = cudnnConvolutionBackwardData(handle_.get(), &kOne, d.weight.get(), call.weight.address,
                                          d.y.get(), call.y.address, d.convolution.get(),
                                          static_cast<cudnnConvolutionBwdDataAlgo_t>(*algorithm),
                                          workspace, room, &kZero, d.x.get(), call.x.address);
  } else {
    status = cudnnConvolutionBackwardFilter(
        handle_.get(), &kOne, d.x.get(), call.x.address, d.y.get(), call.y.address,
        d.convolution.get(), static_cast<cudnnConvolutionBwdFilterAlgo_t>(*algorithm), workspace,
        room, &kZero, d.weight.get(), dweight.address);
  }
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) {
    algorithm.reset();
    return false;
  }
  check(status, "in a convolution");
  if (call.pass == ConvolutionPass::kWeightGradient) {
    device_.run(s.type, kernels::AddToWide{dweight, call.weight, s.weight_size()});
  }
  return true;
}

}  // namespace headroom::cuda
