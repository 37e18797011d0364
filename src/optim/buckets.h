#pragma once

#include <vector>

#include "graph/ir/span.h"

namespace headroom::optim {

using graph::Slice;
using graph::Span;

// Divides units of the flat buffers into buckets, each moved by one collective, and each bucket
// into one slice for each rank of a group. The boundaries ignore where tensors begin. A rank keeps
// its slices end to end, and that is its share. Its seat is replica * group() + its position in the
// group.
class Buckets {
 public:
  // The last bucket of a unit is padded, so that its slices are equal too.
  struct Bucket : Span {
    int64_t slice;  // The size of each slice, with any padding.
    int64_t start;  // Where the slice lies in a rank's share.
  };

  // A unit has at least `fewest` buckets, if it is large enough.
  Buckets(std::span<const Span> units, int group, int replicas, int fewest = 1);
  // Units are padded to a multiple of this.
  static int64_t granule(int group);

  int group() const { return group_; }
  int replicas() const { return replicas_; }
  int64_t share() const { return share_; }
  const std::vector<Bucket>& all() const { return buckets_; }
  std::span<const Bucket> within(Span unit) const;
  int64_t largest() const;  // With its padding.

  // What the rank in this seat holds, without padding.
  std::vector<Slice> slices(int seat) const { return slices_in({0, share_}, seat); }

  // Replicas hold the same share, so they divide the work of saving it and of taking its norm.
  // Returns the range of the share that falls to this seat, which is called its part.
  Span part(int seat) const;
  std::vector<Slice> slices_of_part(int seat) const { return slices_in(part(seat), seat); }

  // The seat whose part has this element, and how many elements from there on it has in a row.
  struct Keeper {
    int seat;
    int64_t count;
  };
  Keeper keeper_of(int64_t offset) const;

 private:
  std::vector<Slice> slices_in(Span range, int seat) const;

  int group_, replicas_;
  std::vector<Bucket> buckets_;
  int64_t share_ = 0, part_size_;
};

}  // namespace headroom::optim
