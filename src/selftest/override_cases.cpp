#include "selftest/override_cases.h"

#include "ops/attention/flash_attention.h"
#include "ops/attention/positions.h"
#include "ops/nn/linear.h"

namespace headroom::selftest {
namespace {

constexpr int kHeads = 2;

// A table of positions, and the projection that gives it a gradient.
Tensor projected_positions(Stage& s, int width) {
  constexpr int kEncoding = 8;
  return ops::linear(ops::relative_positions(s.graph, s.frames, kEncoding),
                     s.parameter({width, kEncoding}));
}

// The values are narrower than their tile, and their heads are aligned to only 8 bytes.
Tensor narrow_attention(Stage& s) {
  constexpr int kKey = 32, kValue = 12, kPosition = 4;
  const ops::Heads q{s.input(kHeads * (2 * kKey + kPosition)), kHeads, kKey};
  const ops::Heads r{q.tensor, kHeads, kPosition, 2 * q.columns()};
  const ops::Heads v = ops::as_heads(s.input(kHeads * kValue), kHeads);
  return ops::attention(q, q.next(), v, {}, {projected_positions(s, r.columns()), r},
                        {.dropout = 0.1, .scales_scores = false});
}

Tensor wide_cross_attention(Stage& s) {
  const ops::Heads q = ops::as_heads(s.input({s.steps, kHeads * 64}), kHeads);
  const ops::Heads k{s.input(2 * q.columns()), kHeads, q.width};
  return ops::attention(q, k, k.next(), {}, {}, {.dropout = 0.1});
}

std::vector<OverrideCase> make_override_cases() {
  using enum kernels::FlashShape;
  return {{ops::flash_case_name(k64), self_attention_case("heads of 64", {.width = 64})},
          {ops::flash_case_name(k64),
           self_attention_case("heads of 64, local", {.width = 64, .mask = {20, 5, false, 3}})},
          {ops::flash_case_name(k64), {"heads of 64, across", wide_cross_attention}},
          {ops::flash_case_name(k128), self_attention_case("heads of 128", {.width = 128})},
          {ops::flash_case_name(kNarrow), {"narrow heads", narrow_attention}},
          {ops::kFusedJointCase,
           joint_case("joint network", 128, 37,
                      {.durations = {0, 1, 2, 4}, .dropout = 0.2, .sigma = 0.05, .omega = 0.3})}};
}

}  // namespace

const std::vector<OverrideCase>& override_cases() {
  static const std::vector<OverrideCase> cases = make_override_cases();
  return cases;
}

Scale override_scale() { return {6, {65, 1, 23}, {6, 0, 9}, {2, 1}, 128 << 10}; }

OpCase self_attention_case(const char* name, const HeadsToCheck& heads) {
  return {name, [heads](Stage& s) {
            // The queries, keys and values come from a layer, whose bias's gradient the kernels sum
            // too.
            constexpr int kInputs = 16;
            const int width = kHeads * heads.width;
            const Parameter weight = s.parameter({3 * width, kInputs});
            const auto [q, k, v] = ops::split_heads(
                ops::linear(s.input(kInputs), weight, s.parameter({3 * width})), kHeads);
            ops::Positions positions;
            if (heads.has_positions)
              positions = {projected_positions(s, width),
                           {},
                           s.parameter({kHeads, heads.width}),
                           s.parameter({kHeads, heads.width})};
            return ops::attention(q, k, v, heads.mask, positions, {.dropout = heads.dropout});
          }};
}

OpCase joint_case(const char* name, int hidden, int tokens, ops::TransducerOptions options) {
  options.blank = Stage::kBlank;
  return {name, [=](Stage& s) {
            const int64_t outputs = tokens + std::ssize(options.durations);
            const Tensor encoder = s.input(hidden), predictor = s.input({s.steps, hidden});
            const Parameter weight = s.parameter({outputs, hidden});
            return ops::transducer_loss(encoder, predictor, s.history, weight,
                                        s.parameter({outputs}), options);
          }};
}

}  // namespace headroom::selftest
