#include "tests/unit/ops/loss_problem.h"

#include "graph/runtime/execution.h"
#include "ops/loss/ctc_loss.h"
#include "selftest/trial.h"

namespace headroom::test {
namespace {

using selftest::Stage;

// The losses, then the gradient of each input and each parameter.
std::vector<Vector> solve(Stage& stage, graph::Tensor losses, const LossProblem& problem,
                          const std::vector<const Vector*>& arguments, Device& device, DType type) {
  const graph::Tensor weights = stage.graph.differentiate(stage.graph.output(losses));
  graph::BatchShape shape{{static_cast<int>(problem.frames.size())}, {problem.frames, {}}};
  std::vector<int32_t> history;
  for (const std::vector<int>& labels : problem.labels) {
    shape.lengths[1].push_back(static_cast<int>(labels.size()) + 1);
    history.push_back(problem.options.blank);
    history.insert(history.end(), labels.begin(), labels.end());
  }
  const graph::Program program(stage.graph, {.backward = true});
  const graph::Layout layout(program, shape, {device.kind(), type, problem.tile_bytes}, 256);
  graph::ModelState state(device, stage.parameters, type, true);
  graph::Arena arena(device);
  graph::Execution execution(state, layout, arena);
  auto argument = arguments.begin();
  for (const graph::Tensor& input : stage.inputs) execution.set(input, **argument++);
  for (const auto& p : stage.parameters.parameters())
    device.write<double>(state.weights(p.offset), type, **argument++);
  std::copy(history.begin(), history.end(), execution.input<int32_t>(stage.history).begin());
  for (size_t i = 0; i < problem.frames.size(); ++i)
    execution.utterance_keys()[i] = RandomKey{}.derive(problem.first_utterance + i);
  execution.set(weights, Vector(problem.frames.size(), 1));
  execution.run();

  std::vector<Vector> results = {execution.value(losses)};
  for (const graph::Tensor& input : stage.inputs) results.push_back(execution.gradient(input));
  for (const auto& p : stage.parameters.parameters()) {
    results.push_back(device.read<double>(state.gradients(p.offset), wide(type), p.size));
  }
  return results;
}

Vector transposed(const Vector& matrix, size_t columns) {
  Vector result(matrix.size());
  for (size_t i = 0; i < matrix.size(); ++i)
    result[i % columns * (matrix.size() / columns) + i / columns] = matrix[i];
  return result;
}

// ReLU(encoder[t] + predictor[u]) is 1 in the column of cell (t, u), and 0 in all others.
LossProblem with_picking_joint(LossProblem problem) {
  const size_t cells = problem.logits.size() / problem.outputs;
  size_t first = 0;
  for (size_t i = 0; i < problem.frames.size(); ++i) {
    const size_t steps = problem.labels[i].size() + 1;
    const size_t end = first + problem.frames[i] * steps;
    for (size_t t = 0; t < static_cast<size_t>(problem.frames[i]); ++t) {
      for (size_t c = 0; c < cells; ++c)
        problem.encoder.push_back(c >= first && (c - first) / steps == t);
    }
    for (size_t u = 0; u < steps; ++u) {
      for (size_t c = 0; c < cells; ++c)
        problem.predictor.push_back(c >= first && c < end && (c - first) % steps == u ? 0 : -1);
    }
    first = end;
  }
  problem.weight = transposed(std::exchange(problem.logits, {}), problem.outputs);
  problem.bias.resize(problem.outputs);
  return problem;
}

}  // namespace

LossAnswer solve_ctc(const LossProblem& problem, Device& device, DType type) {
  Stage stage(problem.outputs);
  const graph::Tensor losses =
      ops::ctc_loss(stage.input(problem.outputs), stage.history, problem.options.blank);
  const std::vector<Vector> results =
      solve(stage, losses, problem, {&problem.logits}, device, type);
  return {results[0], results[1]};
}

LossAnswer solve_transducer(const LossProblem& problem, Device& device, DType type) {
  if (!problem.logits.empty()) {
    const LossAnswer answer = solve_transducer(with_picking_joint(problem), device, type);
    return {answer.losses, transposed(answer.dweight, problem.logits.size() / problem.outputs)};
  }
  Stage stage(static_cast<int>(problem.weight.size()) / problem.outputs);
  const graph::Tensor encoder = stage.input(stage.width);
  const graph::Parameter weight = stage.parameter({problem.outputs, stage.width});
  const graph::Tensor losses =
      ops::transducer_loss(encoder, stage.input({stage.steps, stage.width}), stage.history, weight,
                           stage.parameter({problem.outputs}), problem.options);
  const std::vector<Vector> results =
      solve(stage, losses, problem,
            {&problem.encoder, &problem.predictor, &problem.weight, &problem.bias}, device, type);
  return {results[0], {}, results[1], results[2], results[3], results[4]};
}

}  // namespace headroom::test
