#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace headroom {

// The library's fastest algorithm for a matrix product.
struct ProductChoice {
  uint64_t kind;                 // The types, transpositions, alignments and batch, as bits.
  std::array<int64_t, 3> sizes;  // Rows, columns and terms.
  std::array<uint64_t, 8> algorithm;
};

// What it takes to choose kernels by timing them on a GPU.
class Tuner {
 public:
  virtual ~Tuner() = default;

  // Names the card and the libraries. Choices hold only where this is the same.
  virtual std::string identity() const = 0;

  // Notes the time at which the device gets to this point of its work.
  virtual void mark_time() = 0;
  // Waits for the device, and returns the seconds from each mark to the next. It forgets the marks.
  virtual std::vector<double> seconds_between_marks() = 0;

  // While this is on, a product of a new shape first runs with each of the library's candidates,
  // which spoils a result that it adds to.
  virtual void time_new_products(bool is_on) = 0;
  virtual std::vector<ProductChoice> product_choices() const = 0;
  virtual void set_product_choices(std::vector<ProductChoice> choices) = 0;
};

}  // namespace headroom
