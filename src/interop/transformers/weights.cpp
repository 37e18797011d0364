#include "interop/transformers/weights.h"

#include <set>

#include "formats/json_file.h"
#include "formats/torch_file.h"
#include "io/names.h"

namespace headroom::interop {
namespace {

class Safetensors final : public formats::TensorSource {
 public:
  explicit Safetensors(const fs::path& path) : file_(path) {}

  std::string origin() const override { return file_.path().string(); }
  std::map<std::string, formats::Dimensions> shapes() const override {
    std::map<std::string, formats::Dimensions> all;
    for (const auto& [name, entry] : file_.entries()) all[name] = entry.shape;
    return all;
  }
  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const override {
    return file_.read(name, first, count);
  }

 private:
  formats::SafetensorsReader file_;
};

std::unique_ptr<formats::TensorSource> open_weights_file(const fs::path& path) {
  if (path.extension() == ".safetensors") return std::make_unique<Safetensors>(path);
  const formats::TorchFile file(io::ByteRange(path, "missing weights"));
  return file.tensors(file.root());
}

// An index of shards may name only files in its own folder.
std::set<fs::path> files_of(const fs::path& folder) {
  for (const char* whole : {"model.safetensors", "pytorch_model.bin"}) {
    if (io::exists(folder / whole)) return {whole};
    const fs::path index = folder / (std::string(whole) + ".index.json");
    if (!io::exists(index)) continue;
    return with_json_file(index, "the weights' index", [](const nlohmann::json& contents) {
      std::set<fs::path> shards;
      for (const nlohmann::json& name : contents.at("weight_map"))
        shards.insert(fs::path(name.get<std::string>()).filename());
      return shards;
    });
  }
  refuse("{}: this folder has no model.safetensors or pytorch_model.bin. Download the weights too.",
         folder.string());
}

}  // namespace

std::unique_ptr<TensorView> open_hugging_face_weights(const fs::path& folder) {
  auto weights = std::make_unique<TensorView>(folder.string());
  for (const fs::path& file : files_of(folder)) weights->include(open_weights_file(folder / file));
  weights->drop_wrappers();
  weights->drop_batch_counts();
  weights->stack_projections();
  return weights;
}

}  // namespace headroom::interop
