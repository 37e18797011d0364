#pragma once

#include <vector>

#include "data/sampling/sampler.h"

namespace headroom::data {

// Utterances that share batch statistics, in the stream's order.
using Group = std::vector<Draw>;

// Groups of nearly equal frames. None is empty, so few draws give fewer than `groups`.
std::vector<Group> cut_into_groups(std::vector<Draw> draws, int groups);

// The multiple of `ranks` that brings a group nearest to 60 s.
int default_group_count(double batch_seconds, int ranks);

}  // namespace headroom::data
