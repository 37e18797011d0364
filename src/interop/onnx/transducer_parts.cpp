#include "interop/onnx/transducer_parts.h"

#include "interop/onnx/lowering.h"

namespace headroom::interop::onnx {
namespace {

// The predictor's side of the joint network, [batch, labels, width].
Value predicted(Lowering& lowering, const nn::Transducer& transducer, const Value& labels,
                const Value& first_label) {
  graph::Graph graph;
  const graph::Tensor history =
      graph.input({.axis = graph.input_axis(), .element = graph::Element::kInt32});
  const graph::Tensor result = transducer.project_labels(history);
  lowering.bind(history, labels);
  lowering.bind(history.axis(), {.size = size_of(labels, 1), .first = first_label});
  lowering.run(graph);
  return lowering[result];
}

Value joined(Lowering& lowering, const nn::Transducer& transducer, const Value& one_side,
             const Value& other_side) {
  graph::Graph graph;
  const graph::Shape shape{graph.input_axis(), transducer.config().joint_width};
  const graph::Tensor one = graph.input(shape), other = graph.input(shape);
  const graph::Tensor result = transducer.join(one, other);
  lowering.bind(one, one_side);
  lowering.bind(other, other_side);
  lowering.run(graph);
  return lowering[result];
}

// Its input is the last labels. Before the blank that starts a transcript they are -1.
void stateless_decoder(Lowering& lowering, const nn::Transducer& transducer) {
  Builder& b = lowering.b;
  const nn::TransducerConfig& config = transducer.config();
  const int tokens = transducer.blank() + 1;
  const Value y = b.input("y", Type::kInt64, {"N", config.context});
  const Value missing = reshape(sum(cast(op("Less", {y, b.integer(0)}), Type::kInt64), {1}), {-1});
  const Value all =
      predicted(lowering, transducer, op("Mod", {y - b.integer(1), b.integer(tokens)}), missing);
  b.output("decoder_out", op("Gather", {all, b.integer(-1)}, {{"axis", 1}}), Type::kFloat,
           {"N", config.joint_width});
  b.model.metadata = {{"context_size", std::to_string(config.context)},
                      {"vocab_size", std::to_string(tokens)}};
}

void stateless_joiner(Lowering& lowering, const nn::Transducer& transducer) {
  Builder& b = lowering.b;
  const int width = transducer.config().joint_width;
  const Value frame = b.input("encoder_out", Type::kFloat, {"N", width});
  const Value label = b.input("decoder_out", Type::kFloat, {"N", width});
  b.output("logit", with_blank_first(joined(lowering, transducer, frame, label)), Type::kFloat,
           {"N", transducer.blank() + 1});
  b.model.metadata = {{"joiner_dim", std::to_string(width)}};
}

void lstm_decoder(Lowering& lowering, const nn::Transducer& transducer) {
  Builder& b = lowering.b;
  const nn::TransducerConfig& config = transducer.config();
  const std::vector<OnnxModel::Dimension> state_shape = {config.predictor_layers, "N",
                                                         config.predictor_width};
  const Value labels = b.input("targets", Type::kInt32, {"N", "U"});
  const Value lengths = b.input("target_length", Type::kInt32, {"N"});
  const std::array states = {b.input("hidden", Type::kFloat, state_shape),
                             b.input("cell", Type::kFloat, state_shape)};
  for (int layer = 0; layer < config.predictor_layers; ++layer) {
    for (const Value& state : states) lowering.states.push_back(slice(state, 0, layer, layer + 1));
  }
  b.output("outputs", transpose(predicted(lowering, transducer, labels, {}), {0, 2, 1}),
           Type::kFloat, {"N", config.joint_width, "U"});
  b.output("prednet_lengths", lengths, Type::kInt32, {"N"});
  for (size_t kind = 0; kind < states.size(); ++kind) {
    std::vector<Value> layers;
    for (size_t i = kind; i < lowering.new_states.size(); i += states.size())
      layers.push_back(lowering.new_states[i]);
    b.output("new_" + states[kind].name, concat(layers, 0), Type::kFloat, state_shape);
  }
}

void lstm_joiner(Lowering& lowering, const nn::Transducer& transducer) {
  Builder& b = lowering.b;
  const int width = transducer.config().joint_width;
  const Value frames =
      transpose(b.input("encoder_outputs", Type::kFloat, {"N", width, "T"}), {0, 2, 1});
  const Value labels =
      transpose(b.input("decoder_outputs", Type::kFloat, {"N", width, "U"}), {0, 2, 1});
  b.output("outputs", joined(lowering, transducer, unsqueeze(frames, {2}), unsqueeze(labels, {1})),
           Type::kFloat,
           {"N", "T", "U", transducer.blank() + 1 + std::ssize(transducer.durations())});
}

}  // namespace

void write_transducer_parts(const nn::Recognizer& model, const formats::TensorSource& weights,
                            const fs::path& folder) {
  const auto write = [&](const char* name, void (*build)(Lowering&, const nn::Transducer&)) {
    Builder builder;
    Lowering lowering(builder, model.parameters, weights);
    build(lowering, model.transducer().value());
    formats::write_onnx(builder.model, folder / name);
  };
  write("decoder.onnx", model.config.is_stateless() ? stateless_decoder : lstm_decoder);
  write("joiner.onnx", model.config.is_stateless() ? stateless_joiner : lstm_joiner);
}

}  // namespace headroom::interop::onnx
