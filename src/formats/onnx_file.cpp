#include "formats/onnx_file.h"

#include <onnx.pb-c.h>

#include "base/portable.h"
#include "formats/protobuf/message.h"
#include "formats/tensor_source.h"
#include "io/retry.h"
#include "io/writer.h"

namespace headroom::formats {
namespace {

constexpr int kIrVersion = 8, kOperatorSet = 17;
// Runtimes read shapes and other small constants while they check the graph, so those stay in it.
constexpr int64_t kLeastExternalBytes = 1024;
constexpr int64_t kPageBytes = 4096;  // A tensor that starts on a page can be mapped.

// Owns the parts that protobuf-c's messages point to.
class Parts {
 public:
  template <class Part>
  Part* keep(Part part) {
    const auto kept = std::make_shared<Part>(std::move(part));
    parts_.push_back(kept);
    return kept.get();
  }
  char* text(std::string text) { return keep(std::move(text))->data(); }

  // Sets a repeated field to `make(item)` for each of the items.
  template <class Element, class Items, class Make>
  void fill(size_t& count, Element*& field, const Items& items, const Make& make) {
    std::vector<Element>* made = keep(std::vector<Element>());
    for (const auto& item : items) made->push_back(make(item));
    count = made->size();
    field = made->data();
  }

 private:
  std::vector<std::shared_ptr<void>> parts_;
};

using Entries = std::map<std::string, std::string>;

void fill_entries(Parts& parts, size_t& count, Onnx__Entry**& field, const Entries& entries) {
  parts.fill(count, field, entries, [&](const auto& each) {
    Onnx__Entry entry = ONNX__ENTRY__INIT;
    entry.key = parts.text(each.first);
    entry.value = parts.text(each.second);
    return parts.keep(entry);
  });
}

Onnx__Attribute* attribute_of(Parts& parts, const std::string& name,
                              const OnnxModel::Attribute& value) {
  constexpr int kReal = 1, kInteger = 2, kIntegers = 7;
  Onnx__Attribute attribute = ONNX__ATTRIBUTE__INIT;
  attribute.name = parts.text(name);
  attribute.has_type = 1;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    attribute.type = kInteger;
    attribute.has_integer = 1;
    attribute.integer = *integer;
  } else if (const auto* real = std::get_if<float>(&value)) {
    attribute.type = kReal;
    attribute.has_real = 1;
    attribute.real = *real;
  } else {
    attribute.type = kIntegers;
    parts.fill(attribute.n_integers, attribute.integers, std::get<Dimensions>(value),
               std::identity());
  }
  return parts.keep(attribute);
}

Onnx__Node* node_of(Parts& parts, const OnnxModel::Node& given) {
  const auto text = [&](const std::string& name) { return parts.text(name); };
  Onnx__Node node = ONNX__NODE__INIT;
  node.name = text(given.outputs.front());
  node.op = text(given.op);
  parts.fill(node.n_inputs, node.inputs, given.inputs, text);
  parts.fill(node.n_outputs, node.outputs, given.outputs, text);
  parts.fill(node.n_attributes, node.attributes, given.attributes,
             [&](const auto& each) { return attribute_of(parts, each.first, each.second); });
  return parts.keep(node);
}

Onnx__Port* port_of(Parts& parts, const OnnxModel::Port& given) {
  Onnx__Shape shape = ONNX__SHAPE__INIT;
  parts.fill(shape.n_dimensions, shape.dimensions, given.shape,
             [&](const OnnxModel::Dimension& each) {
               Onnx__Dimension dimension = ONNX__DIMENSION__INIT;
               if (const auto* name = std::get_if<std::string>(&each)) {
                 dimension.name = parts.text(*name);
               } else {
                 dimension.has_size = 1;
                 dimension.size = std::get<int64_t>(each);
               }
               return parts.keep(dimension);
             });
  Onnx__TensorType tensor = ONNX__TENSOR_TYPE__INIT;
  tensor.has_element = 1;
  tensor.element = static_cast<int32_t>(given.type);
  tensor.shape = parts.keep(shape);
  Onnx__Type type = ONNX__TYPE__INIT;
  type.tensor = parts.keep(tensor);
  Onnx__Port port = ONNX__PORT__INIT;
  port.name = parts.text(given.name);
  port.type = parts.keep(type);
  return parts.keep(port);
}

std::string packed_header(const OnnxModel& given) {
  Parts parts;
  Onnx__Model model = ONNX__MODEL__INIT;
  model.has_ir_version = 1;
  model.ir_version = kIrVersion;
  model.producer = parts.text("headroom");
  parts.fill(model.n_operator_sets, model.operator_sets, std::array{kOperatorSet},
             [&](int version) {
               Onnx__OperatorSet set = ONNX__OPERATOR_SET__INIT;
               set.has_version = 1;
               set.version = version;
               return parts.keep(set);
             });
  fill_entries(parts, model.n_metadata, model.metadata, given.metadata);
  return protobuf::pack(model.base);
}

std::string packed_nodes(const OnnxModel& model, const std::string& name) {
  Parts parts;
  const auto port = [&](const OnnxModel::Port& each) { return port_of(parts, each); };
  Onnx__Graph graph = ONNX__GRAPH__INIT;
  graph.name = parts.text(name);
  parts.fill(graph.n_nodes, graph.nodes, model.nodes,
             [&](const auto& each) { return node_of(parts, each); });
  parts.fill(graph.n_inputs, graph.inputs, model.inputs, port);
  parts.fill(graph.n_outputs, graph.outputs, model.outputs, port);
  return protobuf::pack(graph.base);
}

// A graph with only this constant, whose bytes it holds unless `external` says where they are.
std::string packed_constant(const OnnxModel::Constant& constant, std::string_view bytes,
                            const Entries& external) {
  Parts parts;
  Onnx__Tensor tensor = ONNX__TENSOR__INIT;
  parts.fill(tensor.n_dimensions, tensor.dimensions, constant.shape, std::identity());
  tensor.has_type = 1;
  tensor.type = static_cast<int32_t>(constant.type);
  tensor.name = parts.text(constant.name);
  tensor.has_data = external.empty() ? 1 : 0;
  tensor.data = protobuf::borrow(bytes);
  tensor.has_is_external = tensor.is_external = external.empty() ? 0 : 1;
  fill_entries(parts, tensor.n_external_data, tensor.external_data, external);
  Onnx__Graph graph = ONNX__GRAPH__INIT;
  graph.n_initializers = 1;
  graph.initializers = parts.keep(&tensor);
  return protobuf::pack(graph.base);
}

// The key of the model's graph, and its length. That is padded to five bytes, so that it can be
// filled in when the graph has been written.
std::string graph_prefix(int64_t length) {
  constexpr int kLengthBytes = 5;
  constexpr char kGraphKey = 7 << 3 | 2;  // Field 7, of the kind that has a length.
  std::string prefix(1, kGraphKey);
  for (int i = 0; i < kLengthBytes; ++i)
    prefix += static_cast<char>((length >> 7 * i & 0x7F) | (i + 1 < kLengthBytes ? 0x80 : 0));
  return prefix;
}

int64_t bytes_of_constants(const OnnxModel& model) {
  int64_t bytes = 0;
  for (const OnnxModel::Constant& each : model.constants)
    bytes += element_count(each.shape) * (each.type == OnnxModel::Type::kFloat ? 4 : 8);
  return bytes;
}

}  // namespace

// Protobuf reads messages that lie end to end as one, so the graph is written a constant at a time.
void write_onnx(const OnnxModel& model, const fs::path& path, int64_t most_bytes) {
  const fs::path data_path = path.string() + ".data";
  const std::string header = packed_header(model), nodes = packed_nodes(model, path.stem());
  io::until_written(path, [&] {
    io::Writer file(path);
    std::optional<io::Writer> data;
    if (bytes_of_constants(model) > most_bytes) data.emplace(data_path);
    file.append(header + graph_prefix(0) + nodes);
    int64_t graph_bytes = std::ssize(nodes), offset = 0;
    for (const OnnxModel::Constant& constant : model.constants) {
      const std::string bytes = constant.bytes();
      Entries external;
      if (data && std::ssize(bytes) >= kLeastExternalBytes) {
        external = {{"location", data_path.filename()},
                    {"offset", std::to_string(offset)},
                    {"length", std::to_string(bytes.size())}};
        data->write_at(offset, bytes);
        offset = round_up(offset + std::ssize(bytes), kPageBytes);
      }
      const std::string packed = packed_constant(constant, bytes, external);
      file.append(packed);
      graph_bytes += std::ssize(packed);
    }
    file.write_at(std::ssize(header), graph_prefix(graph_bytes));
    if (data) data->sync_and_close();
    file.sync_and_close();
  });
}

}  // namespace headroom::formats
