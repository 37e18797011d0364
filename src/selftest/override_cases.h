#pragma once

#include "ops/loss/transducer_loss.h"
#include "selftest/trial.h"

namespace headroom::selftest {

// A case for hand-written kernels that take only a real model's widths, which op_cases() lack.
struct OverrideCase {
  std::string sizes;  // As in Node::override_case.
  OpCase op;
};

const std::vector<OverrideCase>& override_cases();

// Lengths on both sides of the kernels' tiles. The cases have their own widths.
Scale override_scale();

// These build such cases.
struct HeadsToCheck {
  int width;
  bool has_positions = true;
  kernels::AttentionMask mask;
  double dropout = 0.25;
};
OpCase self_attention_case(const char* name, const HeadsToCheck& heads);
OpCase joint_case(const char* name, int hidden, int tokens, ops::TransducerOptions options);

}  // namespace headroom::selftest
