#include "device/card.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"

namespace headroom {
namespace {

// A large product and a large copy reach these shares of an H100's data sheet. The other cards are
// assumed to do the same.
constexpr double kReachableFlops = 795 / 989.4, kReachableBandwidth = 2.84 / 3.35;

// The shares of those speeds that a training step's calls are assumed to get.
constexpr double kProductShare = 0.835, kHandWrittenShare = 0.55, kMemoryShare = 0.85;
constexpr double kGapSeconds = 2e-6;
// cuDNN's LSTM is bound by the latency of its steps. A layer of 73 takes 1.9 ms on an H200.
constexpr double kLstmStepSeconds = 1.9e-3 / 73;

// The last figure is NVLink's for cards that usually have it, and else half of PCIe's.
// Of two cards whose names overlap, the one with the longer marker comes first.
constexpr std::array kCards = {
    Card{"h100", "H100 80GB", 90, 81559 * kMiB, 989.4, 67, 3.35, 50, 450},
    Card{"h100-pcie", "H100 PCIe", 90, 81559 * kMiB, 756, 51, 2.0, 50, 25},
    Card{"h200", "H200", 90, 143771 * kMiB, 989.4, 67, 4.8, 50, 450},
    Card{"b200", "B200", 100, 183359 * kMiB, 2250, 75, 7.7, 50, 800},
    Card{"a100-80", "A100-SXM4-80", 80, 81920 * kMiB, 312, 19.5, 2.039, 25, 230},
    Card{"a100-40", "A100", 80, 40960 * kMiB, 312, 19.5, 1.555, 25, 230},
    Card{"a6000", "A6000", 86, 49140 * kMiB, 154.8, 38.7, 0.768, 25, 12},
    Card{"a5000", "A5000", 86, 24564 * kMiB, 111.1, 27.8, 0.768, 25, 12},
    Card{"a40", "A40", 86, 46068 * kMiB, 149.7, 37.4, 0.696, 25, 12},
    Card{"a10g", "A10G", 86, 23028 * kMiB, 70, 35, 0.6, 25, 12},
    Card{"rtx3090", "3090", 86, 24576 * kMiB, 71, 35.6, 0.936, 25, 12},
    Card{"l40s", "L40", 89, 46068 * kMiB, 362, 91.6, 0.864, 25, 12},
    Card{"l4", "L4", 89, 23034 * kMiB, 121, 30.3, 0.3, 25, 12},
    Card{"rtx4090", "4090", 89, 24564 * kMiB, 165.2, 82.6, 1.008, 25, 12},
    Card{"t4", "T4", 75, 15360 * kMiB, 65, 8.1, 0.32, 12, 6},
    Card{"v100-32", "V100", 70, 32768 * kMiB, 125, 15.7, 0.9, 12, 120},
    Card{"v100-16", "V100", 70, 16384 * kMiB, 125, 15.7, 0.9, 12, 120}};

}  // namespace

double Card::flops_per_second(DType type) const {
  return kReachableFlops * 1e12 * (is_narrow(type) ? tensor_teraflops : fp32_teraflops);
}

double Card::bytes_per_second() const { return kReachableBandwidth * 1e12 * terabytes_per_second; }

double Card::seconds_of(const Matmul& product) const {
  const int64_t rows = product.a.rows, terms = product.a.columns, columns = product.b.columns;
  const auto tiled = [](int64_t size) { return static_cast<double>(round_up<int64_t>(size, 64)); };
  const double flops = 2 * product.batch * tiled(rows) * tiled(terms) * tiled(columns);
  const bool uses_tf32 = product.may_use_tf32 && !is_narrow(product.a.type) && capability >= 80;
  const double speed =
      uses_tf32 ? flops_per_second(DType::kF16) / 2 : flops_per_second(product.a.type);
  const int64_t bytes = product.batch * (terms * (rows + columns) * size_of(product.a.type) +
                                         rows * columns * size_of(product.result.type) *
                                             (product.accumulate ? 2 : 1));
  return std::max(flops / speed / kProductShare + kGapSeconds, seconds_of_kernel(bytes, 0, 1));
}

double Card::seconds_of_kernel(int64_t bytes, int64_t tensor_flops, int launches) const {
  return launches * kGapSeconds +
         std::max(
             static_cast<double>(bytes) / bytes_per_second() / kMemoryShare,
             static_cast<double>(tensor_flops) / flops_per_second(DType::kF16) / kHandWrittenShare);
}

double Card::seconds_of_copy(int64_t bytes) const {
  return kGapSeconds + static_cast<double>(bytes) / bytes_per_second();
}

double Card::seconds_of_host_copy(int64_t bytes) const {
  return kGapSeconds + static_cast<double>(bytes) / (1e9 * host_gigabytes_per_second);
}

double Card::seconds_of_lstm_pass(int steps) { return kGapSeconds + steps * kLstmStepSeconds / 3; }

std::span<const Card> known_cards() { return kCards; }

const Card& default_card() { return kCards.front(); }

const Card& card_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Card& card : kCards) {
    if (card.name == name) return card;
    names.emplace_back(card.name);
  }
  refuse(
      "--card is `{}`. Give one of {}. For another card, name the nearest and set memory.device.",
      printable(name), join(names, ", "));
}

const Card& card_like(std::string_view reported_name, int capability) {
  return *std::ranges::min_element(kCards, {}, [&](const Card& card) {
    return std::pair(std::abs(card.capability - capability),
                     reported_name.find(card.marker) == std::string_view::npos);
  });
}

}  // namespace headroom
