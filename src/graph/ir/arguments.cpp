#include "graph/ir/arguments.h"

#include <algorithm>

namespace headroom::graph {

Arguments Arguments::with(const std::string& name, Value value) const {
  Arguments changed = *this;
  const auto entry = std::ranges::find(changed.entries_, name, &Entry::name);
  if (entry == changed.entries_.end()) {
    changed.entries_.push_back({name, std::move(value)});
  } else {
    entry->value = std::move(value);
  }
  return changed;
}

const Value& Arguments::at(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  if (entry == entries_.end()) throw std::logic_error("there is no argument " + std::string(name));
  entry->was_read = true;
  return entry->value;
}

}  // namespace headroom::graph
