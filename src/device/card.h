#pragma once

#include <span>
#include <string_view>

#include "device/matmul.h"

namespace headroom {

// A model of GPU, for plans that are made without one and for estimates of time.
struct Card {
  std::string_view name;    // As --card takes it.
  std::string_view marker;  // A part of the name that its driver reports.
  int capability;
  int64_t memory;
  // The data sheet's figures. Those of the tensor cores are for dense products with fp32 sums.
  double tensor_teraflops, fp32_teraflops, terabytes_per_second, host_gigabytes_per_second;

  // The bus bandwidth that NCCL is expected to reach between the cards of a node.
  double peer_gigabytes_per_second;

  bool has_bf16() const { return capability >= 80; }

  // The fastest that large products and copies really run.
  double flops_per_second(DType type) const;
  double bytes_per_second() const;

  // These estimate the time of one call, with the gap before the next.
  double seconds_of(const Matmul& product) const;
  double seconds_of_kernel(int64_t bytes, int64_t tensor_flops, int launches) const;
  double seconds_of_copy(int64_t bytes) const;  // `bytes` counts both reads and writes.
  double seconds_of_host_copy(int64_t bytes) const;
  static double seconds_of_lstm_pass(int steps);  // A layer's step takes three passes.
};

std::span<const Card> known_cards();
const Card& default_card();

// Refuses a name that it does not know, and lists those that it does.
const Card& card_named(std::string_view name);

// For a card that it does not know, this is one of the nearest architecture.
const Card& card_like(std::string_view reported_name, int capability);

}  // namespace headroom
