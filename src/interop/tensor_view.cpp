#include "interop/tensor_view.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "formats/tensor_files.h"
#include "optim/buckets.h"

namespace headroom::interop {
namespace {

using formats::Dimensions;
using Parts = std::vector<std::string>;

constexpr std::string_view kStacked = ".qkv_proj.", kBatchCount = ".num_batches_tracked";
constexpr std::array<std::string_view, 3> kProjections = {".q_proj.", ".k_proj.", ".v_proj."};

Parts parts_of(std::string_view name) {
  Parts parts;
  for (size_t start = 0; start < name.size(); start += parts.back().size() + 1)
    parts.emplace_back(name.substr(start, name.find('.', start) - start));
  return parts;
}

std::optional<std::string> translated(const Parts& name, const Parts& from, Parts to) {
  if (from.size() > name.size()) return std::nullopt;
  auto blank = to.begin();
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == "*") {
      blank = std::find(blank, to.end(), "*");
      *blank++ = name[i];
    } else if (from[i] != name[i]) {
      return std::nullopt;
    }
  }
  to.insert(to.end(), name.begin() + std::ssize(from), name.end());
  return join(to, ".");
}

std::string replaced(std::string name, std::string_view part, std::string_view by) {
  return name.replace(name.find(part), part.size(), by);
}

}  // namespace

TensorView::TensorView(std::unique_ptr<TensorSource> source) : origin_(source->origin()) {
  include(std::move(source));
}

std::map<std::string, Dimensions> TensorView::shapes() const {
  std::map<std::string, Dimensions> all;
  for (const auto& [name, tensor] : tensors_) all[name] = tensor.shape;
  return all;
}

const Dimensions& TensorView::shape(const std::string& name) const {
  return tensors_.at(name).shape;
}

std::vector<float> TensorView::read(const std::string& name, int64_t first, int64_t count) const {
  return read(tensors_.at(name), first, count);
}

std::vector<float> TensorView::read(const Tensor& tensor, int64_t first, int64_t count) {
  std::vector<float> values;
  int64_t start = 0;
  for (const Run& run : tensor.runs) {
    if (const auto wanted = optim::Span{start, run.size}.overlap({first, count});
        wanted.count > 0) {
      std::vector<float> piece = run.read(wanted.first - start, wanted.count);
      if (wanted.count == count) return piece;
      values.insert(values.end(), piece.begin(), piece.end());
    }
    start += run.size;
  }
  return values;
}

void TensorView::insert(const std::string& name, Tensor tensor) {
  if (tensors_.emplace(name, std::move(tensor)).second) return;
  refuse("{}: it has the tensor {} twice. Copy or download it again.", origin_, name);
}

void TensorView::include(std::unique_ptr<TensorSource> source) {
  const std::shared_ptr<const TensorSource> shared = std::move(source);
  for (const auto& entry : shared->shapes()) {
    const auto read = [shared, name = entry.first](int64_t first, int64_t count) {
      return shared->read(name, first, count);
    };
    insert(entry.first, {entry.second, {{read, formats::element_count(entry.second)}}});
  }
}

void TensorView::add(const std::string& name, Dimensions shape, std::vector<float> values) {
  const int64_t size = std::ssize(values);
  const auto read = [all = std::move(values)](int64_t first, int64_t count) {
    return std::vector(all.begin() + first, all.begin() + first + count);
  };
  insert(name, {std::move(shape), {{read, size}}});
}

void TensorView::drop_wrappers() {
  for (auto& [name, tensor] : std::exchange(tensors_, {})) {
    std::string bare = "." + name;
    for (const std::string_view wrapper : {"._orig_mod.", "._fsdp_wrapped_module.",
                                           "._checkpoint_wrapped_module.", "._forward_module."}) {
      for (size_t at = 0; (at = bare.find(wrapper)) != std::string::npos;)
        bare.erase(at, wrapper.size() - 1);
    }
    insert(bare.substr(1), std::move(tensor));
  }
  // These prefixes can also be real module names, so they are removed only if all tensors have
  // them.
  for (const std::string prefix : {"module.", "model.", "module."}) {
    if (!std::ranges::all_of(tensors_,
                             [&](const auto& each) { return each.first.starts_with(prefix); }))
      continue;
    for (auto& [name, tensor] : std::exchange(tensors_, {}))
      insert(name.substr(prefix.size()), std::move(tensor));
  }
}

void TensorView::rename(const Aliases& aliases, std::string Alias::*from, std::string Alias::*to) {
  for (auto& [name, tensor] : std::exchange(tensors_, {})) {
    const Parts parts = parts_of(name);
    std::optional<std::string> other;
    for (auto alias = aliases.begin(); alias != aliases.end() && !other; ++alias)
      other = translated(parts, parts_of((*alias).*from), parts_of((*alias).*to));
    insert(other.value_or(name), std::move(tensor));
  }
}

void TensorView::rename_to_ours(const Aliases& aliases) {
  rename(aliases, &Alias::theirs, &Alias::ours);
}

void TensorView::rename_to_theirs(const Aliases& aliases) {
  rename(aliases, &Alias::ours, &Alias::theirs);
}

void TensorView::add_prefix(const std::string& prefix) {
  for (auto& [name, tensor] : std::exchange(tensors_, {})) insert(prefix + name, std::move(tensor));
}

void TensorView::drop(const std::function<bool(std::string_view)>& unwanted) {
  std::erase_if(tensors_, [&](const auto& entry) { return unwanted(entry.first); });
}

std::vector<std::string> TensorView::names_with(std::string_view part) const {
  std::vector<std::string> names;
  for (const auto& entry : tensors_) {
    if (entry.first.find(part) != std::string::npos) names.push_back(entry.first);
  }
  return names;
}

// A tensor that is missing or has an unexpected shape is left as it is, so that loading refuses it.
void TensorView::move_row(const std::string& name, int from, int to) {
  if (!has(name)) return;
  const formats::Dimensions dimensions = shape(name);
  if (dimensions.empty() || dimensions.size() > 2 || dimensions.front() <= std::max(from, to))
    return;
  const int64_t width = dimensions.size() == 2 ? dimensions.back() : 1;
  std::vector<float> values = read(name, 0, dimensions.front() * width);
  const auto row = [&](int index) { return values.begin() + index * width; };
  if (from < to) std::rotate(row(from), row(from + 1), row(to + 1));
  if (to < from) std::rotate(row(to), row(from), row(from + 1));
  tensors_.erase(name);
  add(name, dimensions, std::move(values));
}

// Three projections that do not fit together stay separate, so that the check of all tensors names
// them.
void TensorView::stack_projections() {
  for (const std::string& query : names_with(kProjections[0])) {
    if (!has(query)) continue;
    Tensor stacked{shape(query)};
    const auto fits = [&](std::string_view part) {
      const std::string name = replaced(query, kProjections[0], part);
      return has(name) && shape(name) == stacked.shape;
    };
    if (stacked.shape.empty() || !std::all_of(kProjections.begin(), kProjections.end(), fits))
      continue;
    for (const std::string_view part : kProjections) {
      const auto taken = tensors_.extract(replaced(query, kProjections[0], part));
      stacked.runs.insert(stacked.runs.end(), taken.mapped().runs.begin(),
                          taken.mapped().runs.end());
    }
    stacked.shape.front() *= std::ssize(kProjections);
    insert(replaced(query, kProjections[0], kStacked), std::move(stacked));
  }
}

void TensorView::split_projections(const std::function<bool(std::string_view)>& is_shared) {
  for (const std::string& name : names_with(kStacked)) {
    const Tensor stacked = std::move(tensors_.extract(name).mapped());
    Dimensions third = stacked.shape;
    const bool is_whole = is_shared && is_shared(name);
    if (!is_whole) third.front() /= std::ssize(kProjections);
    const int64_t size = formats::element_count(third);
    for (int64_t part = 0; part < std::ssize(kProjections); ++part) {
      const auto read_part = [stacked, start = is_whole ? 0 : part * size](int64_t first,
                                                                           int64_t count) {
        return read(stacked, start + first, count);
      };
      insert(replaced(name, kStacked, kProjections[part]), {third, {{read_part, size}}});
    }
  }
}

void TensorView::drop_batch_counts() {
  drop([](std::string_view name) { return name.ends_with(kBatchCount); });
}

void TensorView::add_batch_counts() {
  constexpr std::string_view kMean = ".running_mean";
  for (const std::string& name : names_with(kMean))
    add(replaced(name, kMean, kBatchCount), {}, {0});
}

}  // namespace headroom::interop
