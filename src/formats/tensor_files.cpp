#include "formats/tensor_files.h"

#include <numeric>

#include "formats/pickle_opcodes.h"
#include "io/archive_writer.h"

namespace headroom::formats {
namespace {

template <class Element>
std::string_view bytes_of(std::span<const Element> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

// The pickle of a dictionary of float tensors. Each tensor has its own storage, whose key is the
// tensor's index. With `texts`, that dictionary lies in another, beside them.
class StatePickle {
 public:
  StatePickle(const std::map<std::string, Dimensions>& shapes,
              const std::map<std::string, std::string>* texts) {
    put(Opcode::kProtocol, "\x02");
    put(Opcode::kEmptyDictionary);
    if (texts != nullptr) {
      for (const auto& [name, text] : *texts) {
        put_text(name);
        put_text(text);
        put(Opcode::kSetItem);
      }
      put_text("model");
      put(Opcode::kEmptyDictionary);
    }
    int key = 0;
    for (const auto& [name, shape] : shapes) {
      put_text(name);
      put_tensor(shape, key++);
      put(Opcode::kSetItem);
    }
    if (texts != nullptr) put(Opcode::kSetItem);
    put(Opcode::kStop);
  }

  std::string bytes;

 private:
  void put(Opcode opcode, std::string_view operand = "") {
    (bytes += static_cast<char>(opcode)) += operand;
  }
  void put_text(std::string_view text) {
    const auto length = static_cast<uint32_t>(text.size());
    put(Opcode::kText4, bytes_of<uint32_t>({&length, 1}));
    bytes += text;
  }
  void put_integer(int64_t value) {
    put(Opcode::kLong1, "\x08");
    bytes += bytes_of<int64_t>({&value, 1});
  }
  void put_integers(const Dimensions& values) {
    put(Opcode::kMark);
    for (const int64_t value : values) put_integer(value);
    put(Opcode::kTuple);
  }

  // _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks)
  void put_tensor(const Dimensions& shape, int key) {
    put(Opcode::kName, "torch._utils\n_rebuild_tensor_v2\n");
    put(Opcode::kMark);
    put_storage(key, element_count(shape));
    put_integer(0);
    put_integers(shape);
    Dimensions strides(shape.size());
    std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                        std::multiplies());
    put_integers(strides);
    put(Opcode::kFalse);
    put(Opcode::kName, "collections\nOrderedDict\n");
    for (const Opcode opcode : {Opcode::kEmptyTuple, Opcode::kCall, Opcode::kTuple, Opcode::kCall})
      put(opcode);
  }
  void put_storage(int key, int64_t elements) {
    put(Opcode::kMark);
    put_text("storage");
    put(Opcode::kName, "torch\nFloatStorage\n");
    put_text(std::to_string(key));
    put_text("cpu");
    put_integer(elements);
    put(Opcode::kTuple);
    put(Opcode::kPersistentId);
  }
};

void write_torch_zip(const TensorSource& tensors, const std::map<std::string, std::string>* texts,
                     const fs::path& path) {
  const std::map<std::string, Dimensions> shapes = tensors.shapes();
  io::until_written(path, [&] {
    io::ArchiveWriter zip(path, io::ArchiveWriter::Format::kZip);
    zip.add("archive/data.pkl", StatePickle(shapes, texts).bytes);
    zip.add("archive/byteorder", "little");
    int key = 0;
    for (const auto& tensor : shapes) {
      zip.begin(fmt::format("archive/data/{}", key++),
                element_count(tensor.second) * int64_t{sizeof(float)});
      for_each_chunk(tensor.second, [&](int64_t first, int64_t count) {
        zip.append(bytes_of<float>(tensors.read(tensor.first, first, count)));
      });
    }
    zip.add("archive/version", "3\n");
    zip.finish();
  });
}

}  // namespace

void write_torch_file(const TensorSource& tensors, const fs::path& path) {
  write_torch_zip(tensors, nullptr, path);
}

void write_torch_checkpoint(const TensorSource& tensors,
                            const std::map<std::string, std::string>& texts, const fs::path& path) {
  write_torch_zip(tensors, &texts, path);
}

void write_safetensors(const TensorSource& tensors, const fs::path& path) {
  const std::map<std::string, Dimensions> shapes = tensors.shapes();
  const Metadata metadata = {{"format", "pt"}};
  io::until_written(path, [&] {
    SafetensorsWriter file(path, {shapes.begin(), shapes.end()}, metadata);
    for (const auto& tensor : shapes) {
      for_each_chunk(tensor.second, [&](int64_t first, int64_t count) {
        file.append(tensors.read(tensor.first, first, count));
      });
    }
    file.finish(metadata);
  });
}

}  // namespace headroom::formats
