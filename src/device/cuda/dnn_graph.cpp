#include "device/cuda/dnn_graph.h"

#include <algorithm>

namespace headroom::cuda {
namespace {

using Handle = cudnnBackendDescriptor_t;
using Descriptor = Owned<Handle, cudnnBackendDestroyDescriptor>;

// Fills one descriptor, which `keeper` owns. After any failure, finish() gives null.
class Builder {
 public:
  Builder(std::vector<Descriptor>& keeper, cudnnBackendDescriptorType_t type) {
    if (cudnnBackendCreateDescriptor(type, &handle_) != CUDNN_STATUS_SUCCESS) handle_ = nullptr;
    keeper.emplace_back(handle_);
  }

  Builder& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
               const void* values, int64_t count = 1) {
    if (handle_ != nullptr &&
        cudnnBackendSetAttribute(handle_, name, type, count, values) != CUDNN_STATUS_SUCCESS) {
      handle_ = nullptr;
    }
    return *this;
  }
  Builder& link(cudnnBackendAttributeName_t name, Handle other) {
    if (other == nullptr) handle_ = nullptr;
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void*>(&other));
  }
  // Like link(), but does nothing if the tensor is omitted.
  Builder& link_any(cudnnBackendAttributeName_t name, const DnnGraph::Tensor& tensor) {
    return tensor.layout.dimensions.front() == 0 ? *this : link(name, tensor.descriptor);
  }
  Handle unfinished() const { return handle_; }
  Handle finish() const {
    return handle_ != nullptr && answered(cudnnBackendFinalize(handle_)) ? handle_ : nullptr;
  }

 private:
  Handle handle_ = nullptr;
};

// Reads an attribute, and returns the number of values read, or 0 on failure.
int64_t get(Handle from, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
            void* values, int64_t most = 1) {
  int64_t count = 0;
  const bool known = from != nullptr && cudnnBackendGetAttribute(from, name, type, most, &count,
                                                                 values) == CUDNN_STATUS_SUCCESS;
  return known ? std::min(count, most) : 0;
}

// Indices and truth values are computed in their own type, and all else in float.
Builder pointwise_function(std::vector<Descriptor>& keeper, cudnnPointwiseMode_t mode,
                           cudnnDataType_t result) {
  const cudnnDataType_t type =
      result == CUDNN_DATA_INT32 || result == CUDNN_DATA_BOOLEAN ? result : CUDNN_DATA_FLOAT;
  return Builder(keeper, CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, &type);
}

// The configurations of engines that cuDNN's heuristics propose, the best first.
std::vector<Handle> proposals(std::vector<Descriptor>& keeper, Handle graph) {
  const cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
  Handle heuristics = Builder(keeper, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                          .link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode)
                          .finish();
  std::vector<Handle> all(8);
  for (Handle& each : all) each = Builder(keeper, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).unfinished();
  all.resize(get(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                 static_cast<void*>(all.data()), std::ssize(all)));
  return all;
}

bool is_deterministic(std::vector<Descriptor>& keeper, Handle configuration) {
  Handle engine = Builder(keeper, CUDNN_BACKEND_ENGINE_DESCRIPTOR).unfinished();
  if (get(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
          static_cast<void*>(&engine)) == 0) {
    return false;
  }
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  const int64_t count = get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                            notes.data(), std::ssize(notes));
  return std::count(notes.begin(), notes.begin() + count, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ==
         0;
}

constexpr cudnnDataType_t kArithmetic = CUDNN_DATA_FLOAT;

}  // namespace

DnnGraph::Layout DnnGraph::Layout::packed(Extents dimensions, cudnnDataType_t type) {
  const auto [batch, heads, rows, columns] = dimensions;
  return {dimensions, {heads * rows * columns, rows * columns, columns, 1}, type};
}

DnnGraph::Layout DnnGraph::Layout::transposed() const {
  Layout other = *this;
  std::swap(other.dimensions[2], other.dimensions[3]);
  std::swap(other.strides[2], other.strides[3]);
  return other;
}

DnnGraph::Tensor DnnGraph::tensor(const Layout& layout, Storage storage) {
  const int64_t id = ++last_id_, alignment = 16;
  const bool is_virtual = storage == Storage::kNone, by_value = storage == Storage::kHost;
  return {Builder(parts_, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
              .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &layout.type)
              .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, layout.dimensions.data(), 4)
              .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, layout.strides.data(), 4)
              .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, &id)
              .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, &alignment)
              .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &is_virtual)
              .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &by_value)
              .finish(),
          layout};
}

DnnGraph::Tensor DnnGraph::argument(int place, const Layout& layout) {
  const Tensor made = tensor(layout, Storage::kDevice);
  bindings_.push_back({last_id_, place, 0});
  return made;
}

DnnGraph::Tensor DnnGraph::passing(const Layout& layout) { return tensor(layout, Storage::kNone); }

DnnGraph::Tensor DnnGraph::constant(float value) {
  const Tensor made = tensor(Layout::packed({1, 1, 1, 1}), Storage::kHost);
  bindings_.push_back({last_id_, std::nullopt, value});
  return made;
}

DnnGraph::Tensor DnnGraph::apply(Handle function, const Operands& operands, const Tensor& result) {
  operations_.push_back(Builder(parts_, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                            .link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
                            .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, operands.x.descriptor)
                            .link_any(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, operands.b)
                            .link_any(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, operands.t)
                            .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor)
                            .finish());
  return result;
}

DnnGraph::Tensor DnnGraph::pointwise(cudnnPointwiseMode_t mode, const Operands& operands,
                                     const Tensor& result) {
  return apply(pointwise_function(parts_, mode, result.layout.type).finish(), operands, result);
}

DnnGraph::Tensor DnnGraph::indices(const Tensor& x, int64_t axis, const Tensor& result) {
  return apply(pointwise_function(parts_, CUDNN_POINTWISE_GEN_INDEX, result.layout.type)
                   .set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, &axis)
                   .finish(),
               {x}, result);
}

DnnGraph::Tensor DnnGraph::reduce(cudnnReduceTensorOp_t how, const Tensor& x,
                                  const Tensor& result) {
  Handle function =
      Builder(parts_, CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &kArithmetic)
          .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, &how)
          .finish();
  operations_.push_back(Builder(parts_, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                            .link(CUDNN_ATTR_OPERATION_REDUCTION_DESC, function)
                            .link(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
                            .link(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor)
                            .finish());
  return result;
}

DnnGraph::Tensor DnnGraph::reshape(const Tensor& x, const Tensor& result) {
  operations_.push_back(Builder(parts_, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
                            .link(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor)
                            .link(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result.descriptor)
                            .finish());
  return result;
}

DnnGraph::Tensor DnnGraph::multiply(const Tensor& a, const Tensor& b, const Lengths& lengths,
                                    const Tensor& result) {
  const double padding = 0;
  Handle function = Builder(parts_, CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                        .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &kArithmetic)
                        .set(CUDNN_ATTR_MATMUL_PADDING_VALUE, CUDNN_TYPE_DOUBLE, &padding)
                        .finish();
  operations_.push_back(
      Builder(parts_, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
          .link(CUDNN_ATTR_OPERATION_MATMUL_DESC, function)
          .link(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
          .link(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
          .link(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result.descriptor)
          .link_any(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, lengths.rows)
          .link_any(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, lengths.columns)
          .link_any(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, lengths.inner)
          .finish());
  return result;
}

bool DnnGraph::plan(cudnnHandle_t handle, int64_t workspace_bytes) {
  if (std::count(operations_.begin(), operations_.end(), nullptr) > 0) return false;
  const auto* library = static_cast<const void*>(&handle);
  Handle graph = Builder(parts_, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                     .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, library)
                     .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                          static_cast<const void*>(operations_.data()), std::ssize(operations_))
                     .finish();
  for (Handle configuration : proposals(parts_, graph)) {
    if (!is_deterministic(parts_, configuration)) continue;
    plan_ = Builder(parts_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, library)
                .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
                .finish();
    int64_t bytes = 0;
    if (get(plan_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &bytes) > 0 &&
        bytes <= workspace_bytes) {
      return true;
    }
  }
  return false;
}

void DnnGraph::execute(cudnnHandle_t handle, std::span<const void* const> arguments,
                       void* workspace) const {
  std::vector<int64_t> ids;
  std::vector<const void*> addresses;
  for (const Binding& binding : bindings_) {
    ids.push_back(binding.id);
    addresses.push_back(binding.place ? arguments[*binding.place] : &binding.value);
  }
  std::vector<Descriptor> keeper;
  Handle pack =
      Builder(keeper, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
               static_cast<const void*>(addresses.data()), std::ssize(addresses))
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids.data(), std::ssize(ids))
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
               static_cast<const void*>(&workspace))
          .finish();
  check(cudnnBackendExecute(handle, plan_, pack), "in a fused graph");
}

}  // namespace headroom::cuda
