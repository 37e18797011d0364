#pragma once

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/ramp.h"
#include "graph/ir/mask_choice.h"
#include "graph/ir/parameters.h"
#include "graph/ir/tensor.h"

namespace headroom::graph {

using Value = std::variant<Tensor, Parameter, Statistic, Axis, bool, int, double, std::vector<int>,
                           Ramp, kernels::Activation, MaskChoice>;

// A node's inputs, weights and attributes, by name. Its op is made from these alone, so a pass can
// change a node by changing them.
class Arguments {
 public:
  struct Entry {
    std::string name;
    Value value;
    mutable bool was_read = false;
  };

  Arguments() = default;
  Arguments(std::initializer_list<Entry> entries) : entries_(entries) {}

  const std::vector<Entry>& entries() const { return entries_; }

  // A copy in which this argument is added or replaced.
  Arguments with(const std::string& name, Value value) const;

  // These throw unless there is an argument of that name and type.
  const Value& at(std::string_view name) const;
  template <class Type>
  const Type& get(std::string_view name) const {
    const Type* value = std::get_if<Type>(&at(name));
    if (value == nullptr) throw std::logic_error(std::string(name) + " has another type");
    return *value;
  }

  // A struct of options names its members once, in a function `fields(options, visit)` that calls
  // `visit(name, member)` for each. These two then turn the struct into arguments, and back.
  template <class Options, class Fields>
  Arguments with_fields(Options options, const Fields& fields) const {
    Arguments all = *this;
    fields(options, [&](const std::string& name, const auto& member) {
      all.entries_.push_back({name, member});
    });
    return all;
  }
  template <class Options, class Fields>
  Options read_fields(const Fields& fields) const {
    Options options{};
    fields(options, [&]<class Member>(const std::string& name, Member& member) {
      using Stored = std::conditional_t<std::is_same_v<Member, float>, double, Member>;
      member = static_cast<Member>(get<Stored>(name));
    });
    return options;
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace headroom::graph
