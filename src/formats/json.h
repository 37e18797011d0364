#pragma once

// Include this and never nlohmann's own header, so that every file reads whole numbers alike.

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

namespace headroom {

class WholeNumberError : public nlohmann::json::exception {
 public:
  explicit WholeNumberError(const std::string& message) : exception(0, message.c_str()) {}
};

template <class T>
concept WholeNumber = std::is_same_v<T, int> || std::is_same_v<T, int64_t>;

}  // namespace headroom

// The library's own conversion is a cast, which reads 1.5 as 1 and 2^32 as 0.
template <headroom::WholeNumber T>
struct nlohmann::adl_serializer<T> {
  template <class AnyJson>
  static void to_json(AnyJson& json, T value) {
    nlohmann::to_json(json, value);
  }

  template <class AnyJson>
  static void from_json(const AnyJson& json, T& value) {
    if (json.is_number() && !fits(json)) {
      throw headroom::WholeNumberError(fmt::format("{} is not a whole number from {} to {}",
                                                   json.dump(), std::numeric_limits<T>::min(),
                                                   std::numeric_limits<T>::max()));
    }
    nlohmann::from_json(json, value);
  }

 private:
  template <class AnyJson>
  static bool fits(const AnyJson& json) {
    if (const auto* number = json.template get_ptr<const double*>()) {
      const auto least = static_cast<double>(std::numeric_limits<T>::min());
      return *number == std::trunc(*number) && *number >= least && *number < -least;
    }
    if (const auto* number = json.template get_ptr<const uint64_t*>())
      return std::in_range<T>(*number);
    return std::in_range<T>(*json.template get_ptr<const int64_t*>());
  }
};
