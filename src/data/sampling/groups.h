#pragma once

#include <vector>

#include "data/sampling/sampler.h"

namespace headroom::data {

// Utterances that share batch statistics, in the stream's order.
using Group = std::vector<Draw>;

// Divides the draws into groups with nearly equal numbers of frames. No group is empty, so there
// are fewer than `groups` if there are too few draws.
std::vector<Group> cut_into_groups(std::vector<Draw> draws, int groups);

// The number of groups, a multiple of `ranks`, that brings a group closest to 60 s of audio.
int default_group_count(double batch_seconds, int ranks);

}  // namespace headroom::data
