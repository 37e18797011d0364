#include "base/stopwatch.h"
#include "bench/benchmarks.h"
#include "ops/loss/transducer_loss.h"

namespace headroom::bench {

Measurement time_loss(const comm::PlacementConfig& config, const LossShape& shape, int repeats) {
  const comm::Placement placement = comm::place({}, config);
  Device& device = *placement.device;
  const ops::TransducerOptions options{
      .blank = shape.vocabulary,
      .durations = shape.tdt ? nn::TransducerConfig().durations : std::vector<int>(),
      .dropout = nn::ModelConfig{}.dropout.joint};
  graph::ParameterSet parameters;
  const nn::Affine output(nn::Module(parameters),
                          {shape.vocabulary + 1 + std::ssize(options.durations), shape.hidden});
  graph::Graph graph;
  const graph::Tensor encoder = graph.input({graph.input_axis(), shape.hidden}, true);
  const graph::Tensor predictor = graph.input({graph.input_axis(), shape.hidden}, true);
  const graph::Tensor history =
      graph.input({.axis = predictor.axis(), .element = graph::Element::kInt32});
  const graph::Tensor weights = graph.differentiate(
      ops::transducer_loss(encoder, predictor, history, output.weight, output.bias, options));

  const graph::Program program(graph, {.backward = true});
  const std::vector<nn::UtteranceSize> utterances(shape.batch, {shape.frames, shape.tokens});
  const graph::Layout layout(program, nn::shape_of(utterances, {shape.batch}),
                             {device.kind(), placement.type});
  if (layout.bytes() > device.free_bytes()) {
    refuse(
        "this lattice does not fit in the {} that are free. Lower --batch, --frames or --tokens.",
        format_bytes(device.free_bytes()));
  }
  graph::ModelState state(device, parameters, placement.type, true);
  checkpoint::initialize_weights(1, parameters, {state});
  graph::Arena arena(device);
  graph::Execution execution(state, layout, arena);

  const RandomKey key = root_key(1, RandomPurpose::kSynthetic);
  uint32_t counter = 0;
  for (const graph::Tensor& input : {encoder, predictor}) {
    std::vector<double> values(input.shape.elements(layout.sizes()));
    for (double& value : values) value = key.normal(counter++);
    execution.set(input, values);
  }
  for (int32_t& label : execution.input<int32_t>(history))
    label = key.below(shape.vocabulary, counter++);
  for (RandomKey& utterance : execution.utterance_keys()) utterance = key.derive(counter++);
  execution.set(weights, std::vector<double>(shape.batch, 1));

  // In training the inputs are on the device already, so their upload is not timed.
  execution.run();
  std::vector<double> seconds(repeats);
  for (double& elapsed : seconds) {
    device.synchronize();
    const Stopwatch stopwatch;
    execution.run_again();
    device.synchronize();
    elapsed = stopwatch.seconds();
  }
  return {device.name(), placement.type, median(seconds), state.bytes() + execution.high_water()};
}

}  // namespace headroom::bench
