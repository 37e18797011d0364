#include "formats/torch_file.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/number_types.h"
#include "io/archive.h"

namespace headroom::formats {
namespace {

using io::ByteRange;
using Value = Pickle::Value;
using Kind = Value::Kind;

constexpr std::string_view kZipStart = "PK\x03\x04";
constexpr std::string_view kLegacyMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr size_t kMaxAxes = 16, kLongestName = 1000;
constexpr int64_t kMaxElements = int64_t{1} << 40;

[[noreturn]] void refuse_torch_file(std::string_view file, std::string_view cause) {
  refuse("{}: this is no whole PyTorch checkpoint: {}. Copy or download it again.", file, cause);
}

[[noreturn]] void refuse_big_endian(std::string_view file) {
  refuse("{}: a big-endian machine saved this. Load and save it on a little-endian one.", file);
}

struct StorageType {
  std::string_view name, dtype;
  int64_t bytes;
};

// Besides weights, a file may hold tensors of any type. Their element sizes are needed to skip
// them.
constexpr std::array<StorageType, 13> kStorageTypes = {{{"FloatStorage", "F32", 4},
                                                        {"HalfStorage", "F16", 2},
                                                        {"BFloat16Storage", "BF16", 2},
                                                        {"DoubleStorage", "F64", 8},
                                                        {"LongStorage", "I64", 8},
                                                        {"IntStorage", "I32", 4},
                                                        {"ShortStorage", "I16", 2},
                                                        {"CharStorage", "I8", 1},
                                                        {"ByteStorage", "U8", 1},
                                                        {"BoolStorage", "BOOL", 1},
                                                        {"UntypedStorage", "untyped", 1},
                                                        {"ComplexFloatStorage", "C64", 8},
                                                        {"ComplexDoubleStorage", "C128", 16}}};

// A storage's persistent id is ("storage", type, key, device, elements). Old files add a sixth item
// for a view: (key, offset, elements).
bool is_storage(const Value& value) {
  return value.kind == Kind::kObject && value.text == Pickle::kPersistent &&
         value.items.size() >= 5 && value.items[0]->text == "storage" &&
         value.items[2]->text.size() <= kLongestName;
}

const StorageType& type_of(const Value& storage, std::string_view file) {
  const std::string_view name = storage.items[1]->text;
  for (const StorageType& type : kStorageTypes) {
    if (name.substr(name.rfind('.') + 1) == type.name) return type;
  }
  refuse("{}: it has tensors of the type {:.200}. Save the model in float32, bfloat16 or float16.",
         file, name);
}

// A strided view of a storage. All counts are in elements.
struct Tensor {
  ByteRange storage;
  StorageType type;
  int64_t offset = 0, size = 1;
  Dimensions shape, strides;

  // The storage offsets of `count` elements, starting at row-major index `first`.
  std::vector<int64_t> places(int64_t first, int64_t count) const {
    std::vector<int64_t> all(count, offset);
    for (int64_t i = 0; i < count; ++i) {
      int64_t rest = first + i;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
        all[i] += rest % shape[axis] * strides[axis];
    }
    return all;
  }

  bool is_contiguous() const {
    int64_t expected = 1;
    for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
      if (shape[axis] != 1 && strides[axis] != expected) return false;
    }
    return true;
  }
};

Tensor parse_tensor(const Value& entry, const std::string& name, std::string_view file,
                    const std::map<std::string, ByteRange>& storages) {
  const bool is_parameter =
      entry.text.starts_with("torch._utils._rebuild_parameter") && !entry.items.empty();
  const Value& call = is_parameter ? *entry.items[0] : entry;
  if (call.kind != Kind::kObject || !call.text.starts_with("torch._utils._rebuild_tensor") ||
      call.items.size() < 4 || !is_storage(*call.items[0])) {
    refuse("{}: `{}` is no plain tensor. Give a file that holds a model's state dictionary.", file,
           name);
  }
  const auto count = [&](const Value* value) {
    if (value->kind != Kind::kInteger || value->integer < 0 || value->integer > kMaxElements)
      refuse_torch_file(file, name + " has an impossible shape");
    return value->integer;
  };
  const Value& storage = *call.items[0];
  const auto bytes = storages.find(storage.items[2]->text);
  if (bytes == storages.end()) refuse_torch_file(file, "the data of " + name + " is missing");
  Tensor tensor{bytes->second, type_of(storage, file), count(call.items[1])};
  if (storage.items.size() > 5 && storage.items[5]->items.size() == 3)
    tensor.offset += count(storage.items[5]->items[1]);

  const std::vector<const Value*>&shape = call.items[2]->items, &strides = call.items[3]->items;
  if (shape.size() != strides.size() || shape.size() > kMaxAxes)
    refuse_torch_file(file, name + " has an impossible shape");
  // Doubles cannot overflow here, and are exact up to the limit.
  double size = 1, extent = 1, last = static_cast<double>(tensor.offset);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto length = static_cast<double>(tensor.shape.emplace_back(count(shape[axis])));
    last += (length - 1) * static_cast<double>(tensor.strides.emplace_back(count(strides[axis])));
    size *= length;
    extent *= std::max(length, 1.0);
  }
  if (extent > kMaxElements) refuse_torch_file(file, name + " has an impossible shape");
  const int64_t stored = tensor.storage.size() / tensor.type.bytes;
  if (size > 0 && last >= static_cast<double>(stored))
    refuse_torch_file(file, name + " reaches beyond its data");
  tensor.size = static_cast<int64_t>(size);
  return tensor;
}

class StateDictionary final : public TensorSource {
 public:
  StateDictionary(std::string file, std::map<std::string, Tensor> tensors)
      : file_(std::move(file)), tensors_(std::move(tensors)) {}

  std::string origin() const override { return file_; }

  std::map<std::string, Dimensions> shapes() const override {
    std::map<std::string, Dimensions> all;
    for (const auto& [name, tensor] : tensors_) all[name] = tensor.shape;
    return all;
  }

  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const override {
    const Tensor& tensor = tensors_.at(name);
    if (first < 0 || first + count > tensor.size) throw std::out_of_range("a part of " + name);
    if (count == 0) return {};
    if (tensor.is_contiguous()) return read_run(name, tensor.offset + first, count);
    const std::vector<int64_t> places = tensor.places(first, count);
    const auto [low, high] = std::minmax_element(places.begin(), places.end());
    const std::vector<float> run = read_run(name, *low, *high - *low + 1);
    std::vector<float> values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = run[places[i] - *low];
    return values;
  }

 private:
  // Reads consecutive elements of the tensor's storage.
  std::vector<float> read_run(const std::string& name, int64_t first, int64_t count) const {
    const Tensor& tensor = tensors_.at(name);
    return read_as_floats(tensor.type.dtype, count, file_, name, [&](char* out, int64_t bytes) {
      if (tensor.storage.read(first * tensor.type.bytes, bytes, out) != bytes)
        refuse_torch_file(file_, name + " is cut short");
    });
  }

  std::string file_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

bool TorchFile::may_start_with(std::string_view head) {
  return head.starts_with(kZipStart) || (head.size() > 1 && head[0] == '\x80' && head[1] <= 5);
}

TorchFile::TorchFile(const ByteRange& file) : name_(file.name()) {
  const std::string head = file.read(0, std::ssize(kZipStart));
  if (!may_start_with(head)) refuse_torch_file(name_, "it is neither a zip archive nor a pickle");
  head == kZipStart ? open_zip(file) : open_legacy(file);
}

void TorchFile::open_zip(const ByteRange& file) {
  const io::Archive archive(file);
  for (const io::Archive::Member& member : archive.members()) {
    // All members are in one top-level folder, which may have any name.
    const std::string name = member.name.substr(member.name.find('/') + 1);
    if (name == "data.pkl") pickle_ = std::make_unique<Pickle>(archive.open(member));
    if (name == "byteorder" && archive.open(member).read(0, 3) == "big") refuse_big_endian(name_);
    if (name.starts_with("data/")) storages_.emplace(name.substr(5), archive.open(member));
  }
  if (!pickle_)
    refuse("{}: this zip archive has no data.pkl, so PyTorch did not save it. Check the path.",
           name_);
}

// The old format starts with five pickles: a magic number, a version, facts about the machine, the
// saved object, and the storages' keys. Each storage follows, as its element count and its data.
void TorchFile::open_legacy(const ByteRange& file) {
  const Pickle magic(file);
  if (magic.root().text != kLegacyMagic)
    refuse("{}: this is a pickle, but PyTorch did not save it. Check the path.", name_);
  const Pickle machine(file, Pickle(file, magic.end()).end());
  const Value* little_endian = machine.root().find("little_endian");
  if (little_endian != nullptr && little_endian->integer == 0) refuse_big_endian(name_);
  pickle_ = std::make_unique<Pickle>(file, machine.end());
  const Pickle keys(file, pickle_->end());

  std::map<std::string_view, int64_t> element_bytes;
  for (const Value& value : pickle_->values()) {
    if (is_storage(value)) element_bytes[value.items[2]->text] = type_of(value, name_).bytes;
  }
  int64_t position = keys.end();
  for (const Value* key : keys.root().items) {
    const auto width = element_bytes.extract(key->text);
    if (!width) refuse_torch_file(name_, "it has data that belongs to no tensor");
    const auto elements = io::number_at<int64_t>(file.read(position, sizeof(int64_t)), 0);
    position += sizeof(int64_t);
    if (position > file.size() || elements < 0 ||
        elements > (file.size() - position) / width.mapped())
      refuse_torch_file(name_, "it is truncated");
    storages_.emplace(key->text, file.part(position, elements * width.mapped(), name_));
    position += elements * width.mapped();
  }
}

std::unique_ptr<TensorSource> TorchFile::tensors(const Value& dictionary) const {
  if (dictionary.entries.empty()) {
    refuse("{}: found no state dictionary in it. Save model.state_dict(), not the model itself.",
           name_);
  }
  std::map<std::string, Tensor> tensors;
  for (const auto& [key, value] : dictionary.entries) {
    const std::string name = key->text.substr(0, kLongestName);
    tensors.insert_or_assign(name, parse_tensor(*value, name, name_, storages_));
  }
  return std::make_unique<StateDictionary>(name_, std::move(tensors));
}

}  // namespace headroom::formats
