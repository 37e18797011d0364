#include "device/lstm.h"

#include <algorithm>
#include <vector>

#include "base/units.h"
#include "device/device.h"
#include "kernels/nn/copy.h"
#include "kernels/nn/lstm.h"

namespace headroom {
namespace {

struct Reserve {
  Matrix gates, cells;
  // Its rows match the input's, so one product gives the hidden weight's gradient.
  Matrix previous_hidden;

  Reserve(Carver& memory, const LstmShape& s)
      : gates(memory.take_matrix(s.rows, 4 * s.width, wide(s.type))),
        cells(memory.take_matrix(s.rows, s.width, wide(s.type))),
        previous_hidden(memory.take_matrix(s.rows, s.width, s.type)) {}
};

struct Workspace {
  Matrix dgates, dhidden, dcell;

  Workspace(Carver& memory, const LstmShape& s)
      : dgates(memory.take_matrix(s.rows, 4 * s.width, s.type)),
        dhidden(memory.take_matrix(s.sequences, s.width, wide(s.type))),
        dcell(memory.take_matrix(s.sequences, s.width, wide(s.type))) {}
};

struct Step {
  int64_t first_row;
  int rows;
  Matrix of(const Matrix& all) const { return all.slice(first_row, rows); }
};

std::vector<Step> steps_of(const LstmCall& call) {
  std::vector<Step> steps;
  int running = call.shape.sequences;
  for (int64_t step = 0, row = 0; step < call.shape.steps; ++step, row += running) {
    while (call.lengths[running - 1] <= step) --running;
    steps.push_back({row, running});
  }
  return steps;
}

Matrix rows_of(Pointer data, const LstmShape& s) { return {data, s.type, s.rows, s.width}; }
Matrix weight_of(Pointer data, DType type, int width) { return {data, type, 4 * width, width}; }

}  // namespace

LstmBytes stepwise_lstm_bytes(const LstmShape& shape) {
  Carver reserve;
  Carver workspace;
  Reserve{reserve, shape};
  Workspace{workspace, shape};
  return {reserve.used(), workspace.used()};
}

LstmBytes cuda_lstm_bytes(const LstmShape& shape) {
  const int64_t padded = int64_t{shape.sequences} * shape.steps * shape.width * sizeof(float);
  const int64_t weights = 8 * int64_t{shape.width} * (shape.width + 1) * sizeof(float);
  const LstmBytes stepwise = stepwise_lstm_bytes(shape);
  return {std::max(stepwise.reserve, 7 * padded + weights + kMiB),
          std::max(stepwise.workspace, 10 * padded + 4 * weights + 40 * kMiB)};
}

void stepwise_lstm_forward(Device& device, const LstmCall& call) {
  const LstmShape& s = call.shape;
  Carver memory(call.reserve, stepwise_lstm_bytes(s).reserve);
  const Reserve kept(memory, s);
  const Matrix y = rows_of(call.y, s);
  const int64_t row_bytes = s.width * size_of(s.type);

  device.matmul(
      {rows_of(call.x, s), weight_of(call.weights.input_weight, s.type, s.width).t(), kept.gates});
  device.zero(kept.previous_hidden.data, s.sequences * row_bytes);
  const std::vector<Step> steps = steps_of(call);
  for (size_t t = 0; t < steps.size(); ++t) {
    const Step& step = steps[t];
    if (t > 0) {
      device.copy(step.of(kept.previous_hidden).data, steps[t - 1].of(y).data,
                  step.rows * row_bytes);
      device.matmul({step.of(kept.previous_hidden),
                     weight_of(call.weights.hidden_weight, s.type, s.width).t(),
                     step.of(kept.gates), true});
    }
    device.run(s.type, kernels::LstmCellForward{
                           .gates = step.of(kept.gates).data,
                           .input_bias = call.weights.input_bias,
                           .hidden_bias = call.weights.hidden_bias,
                           .previous_cell = t > 0 ? steps[t - 1].of(kept.cells).data : Pointer{},
                           .cell = step.of(kept.cells).data,
                           .hidden = step.of(y).data,
                           .rows = step.rows,
                           .width = s.width});
  }
}

void stepwise_lstm_backward(Device& device, const LstmCall& call) {
  const LstmShape& s = call.shape;
  const LstmBytes bytes = stepwise_lstm_bytes(s);
  Carver reserve(call.reserve, bytes.reserve);
  Carver workspace(call.workspace, bytes.workspace);
  const Reserve kept(reserve, s);
  const Workspace work(workspace, s);

  // A sequence's rows of dhidden and dcell stay zero until the loop below reaches its last step.
  for (const Matrix& carry : {work.dhidden, work.dcell}) {
    device.zero(carry.data, carry.rows * carry.columns * size_of(carry.type));
  }
  const std::vector<Step> steps = steps_of(call);
  for (size_t t = steps.size(); t-- > 0;) {
    const Step& step = steps[t];
    device.run(s.type, kernels::LstmCellBackward{
                           .gates = step.of(kept.gates).data,
                           .previous_cell = t > 0 ? steps[t - 1].of(kept.cells).data : Pointer{},
                           .cell = step.of(kept.cells).data,
                           .dy = step.of(rows_of(call.dy, s)).data,
                           .dhidden = work.dhidden.data,
                           .dcell = work.dcell.data,
                           .dgates = step.of(work.dgates).data,
                           .rows = step.rows,
                           .width = s.width});
    if (t == 0) break;
    device.matmul({step.of(work.dgates), weight_of(call.weights.hidden_weight, s.type, s.width),
                   work.dhidden.slice(0, step.rows)});
  }

  const LstmTensors& d = call.gradients;
  device.matmul(
      {work.dgates, weight_of(call.weights.input_weight, s.type, s.width), rows_of(call.dx, s)});
  device.matmul({work.dgates.t(), rows_of(call.x, s),
                 weight_of(d.input_weight, wide(s.type), s.width), true});
  device.matmul({work.dgates.t(), kept.previous_hidden,
                 weight_of(d.hidden_weight, wide(s.type), s.width), true});
  for (const Pointer bias : {d.input_bias, d.hidden_bias}) {
    device.run(s.type, kernels::AddColumnSums{work.dgates.data, bias, static_cast<int>(s.rows),
                                              4 * s.width, 4 * s.width});
  }
}

}  // namespace headroom
