#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "device/cuda/status.h"

namespace headroom::cuda {

// A graph of operations for cuDNN to fuse, built with the backend C API that every cuDNN 9 has.
// Building it throws only if memory runs out; for a graph that cuDNN rejects, plan() returns false.
class DnnGraph {
 public:
  using Extents = std::array<int64_t, 4>;
  struct Layout {
    Extents dimensions, strides;
    cudnnDataType_t type = CUDNN_DATA_FLOAT;

    static Layout packed(Extents dimensions, cudnnDataType_t type = CUDNN_DATA_FLOAT);
    Layout transposed() const;  // Swaps the last two dimensions.
    Layout as(cudnnDataType_t other) const { return {dimensions, strides, other}; }
  };
  struct Tensor {
    cudnnBackendDescriptor_t descriptor = nullptr;
    Layout layout{};
  };

  // A tensor in device memory, whose address execute() takes from `arguments[place]`.
  Tensor argument(int place, const Layout& layout);
  // A virtual tensor, which passes between operations and is never stored in memory.
  Tensor passing(const Layout& layout);
  Tensor constant(float value);

  // Each operation fills and returns its last argument.
  struct Operands {
    Tensor x, b, t;  // `t` chooses between the other two.
  };
  Tensor pointwise(cudnnPointwiseMode_t mode, const Operands& operands, const Tensor& result);
  Tensor indices(const Tensor& x, int64_t axis, const Tensor& result);
  Tensor reduce(cudnnReduceTensorOp_t how, const Tensor& x, const Tensor& result);
  Tensor reshape(const Tensor& x, const Tensor& result);
  struct Lengths {
    // The true sizes of each matrix in the batch. An omitted tensor means the full size.
    Tensor rows, columns, inner;
  };
  Tensor multiply(const Tensor& a, const Tensor& b, const Lengths& lengths, const Tensor& result);

  // Picks the first engine of cuDNN's heuristics that is deterministic and needs at most
  // `workspace_bytes`. Returns false if there is none.
  bool plan(cudnnHandle_t handle, int64_t workspace_bytes);
  void execute(cudnnHandle_t handle, std::span<const void* const> arguments, void* workspace) const;

 private:
  using Descriptor = Owned<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor>;
  enum class Storage { kDevice, kNone, kHost };
  struct Binding {
    int64_t id;
    std::optional<int> place;  // Empty for a constant.
    float value;
  };

  Tensor tensor(const Layout& layout, Storage storage);
  Tensor apply(cudnnBackendDescriptor_t function, const Operands& operands, const Tensor& result);

  std::vector<Descriptor> parts_;
  std::vector<cudnnBackendDescriptor_t> operations_;
  std::vector<Binding> bindings_;
  int64_t last_id_ = 0;
  cudnnBackendDescriptor_t plan_ = nullptr;
};

}  // namespace headroom::cuda
