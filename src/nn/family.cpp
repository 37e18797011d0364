#include "nn/family.h"

#include "base/text.h"

namespace headroom::nn {

Families::Families(const Families& other) : chosen_(other.chosen_) {
  for (const auto& family : other.all_) add(family->clone());
}

Families& Families::operator=(Families other) noexcept {
  all_ = std::move(other.all_);
  chosen_ = other.chosen_;
  return *this;
}

void Families::declare_choice(Schema& schema) {
  std::vector<std::string> names;
  names.reserve(all_.size());
  for (const auto& family : all_) names.emplace_back(family->traits().name);
  schema.add_choice(
      "model.family", chosen_, std::move(names),
      "The kind of encoder. It is described by model.encoder.*, or by the keys under its own name");
}

std::string Families::names_with(bool Family::Traits::*trait) const {
  std::vector<std::string> names;
  for (const auto& family : all_) {
    if (family->traits().*trait) names.emplace_back(family->traits().name);
  }
  return join(names, " or ");
}

}  // namespace headroom::nn
