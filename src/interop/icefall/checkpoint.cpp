#include "interop/icefall/checkpoint.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"

namespace headroom::interop::icefall {

using Value = formats::Pickle::Value;

bool is_checkpoint(const formats::TorchFile& file) {
  const Value* model = file.root().find("model");
  return model != nullptr &&
         std::any_of(model->entries.begin(), model->entries.end(), [](const auto& entry) {
           return entry.first->text.find("encoder_embed.") != std::string::npos;
         });
}

Setting option(const formats::TorchFile& file, const fs::path& path, const char* name,
               const char* key) {
  Setting setting{.key = key, .origin = fmt::format("{}: {}", path.string(), name)};
  const Value* value = file.root().find(name);
  if (value == nullptr) return setting;
  if (value->kind == Value::Kind::kInteger) setting.values = {std::to_string(value->integer)};
  if (value->kind != Value::Kind::kText) return setting;
  constexpr size_t kLongest = 1000;
  std::istringstream list(value->text.substr(0, kLongest));
  for (std::string item; std::getline(list >> std::ws, item, ',');) setting.values.push_back(item);
  setting.is_list = setting.values.size() > 1;
  return setting;
}

}  // namespace headroom::interop::icefall
