#include "optim/buckets.h"

#include "base/units.h"
#include "kernels/optim/optimizer.h"

namespace headroom::optim {
namespace {

// A link reaches its full bandwidth only with messages of tens of megabytes.
constexpr int64_t kLargestBucket = 8 << 20;

}  // namespace

int64_t Buckets::granule(int group) { return int64_t{group} * kernels::SumOfSquares::kUnit; }

Buckets::Buckets(std::span<const Span> units, int group, int replicas, int fewest)
    : group_(group), replicas_(replicas) {
  for (const Span& unit : units) {
    const int64_t count = std::max<int64_t>(fewest, ceil_div(unit.count, kLargestBucket));
    const int64_t size = round_up(ceil_div(unit.count, count), granule(group));
    for (int64_t first = unit.first; first < unit.end(); first += size) {
      const Span span = unit.overlap({first, size});
      buckets_.push_back({span, round_up(span.count, granule(group)) / group, share_});
      share_ += buckets_.back().slice;
    }
  }
  part_size_ = round_up(ceil_div<int64_t>(share_, replicas), granule(1));
}

std::span<const Buckets::Bucket> Buckets::within(Span unit) const {
  return {buckets_.begin() + graph::index_of_span(buckets_, unit.first),
          buckets_.begin() + graph::index_of_span(buckets_, unit.end())};
}

int64_t Buckets::largest() const {
  int64_t slice = 0;
  for (const Bucket& bucket : buckets_) slice = std::max(slice, bucket.slice);
  return slice * group_;
}

Span Buckets::part(int seat) const {
  return Span{seat / group_ * part_size_, part_size_}.overlap({0, share_});
}

std::vector<Slice> Buckets::slices_in(Span range, int seat) const {
  std::vector<Slice> found;
  for (const Bucket& bucket : buckets_) {
    const Span places = range.overlap({bucket.start, bucket.slice});
    const Span span = bucket.overlap(
        {bucket.first + seat % group_ * bucket.slice + places.first - bucket.start, places.count});
    if (span.count == 0) continue;
    // A rank that holds everything gets one slice, so that one kernel can update it.
    if (group_ == 1 && !found.empty() && found.back().end() == span.first &&
        found.back().start + found.back().count == places.first) {
      found.back().count += span.count;
    } else {
      found.push_back({span, places.first});
    }
  }
  return found;
}

Buckets::Keeper Buckets::keeper_of(int64_t offset) const {
  const Bucket& bucket = buckets_[graph::index_of_span(buckets_, offset)];
  const int64_t position = (offset - bucket.first) / bucket.slice;
  const int64_t in_slice = (offset - bucket.first) % bucket.slice, place = bucket.start + in_slice;
  return {
      static_cast<int>(place / part_size_ * group_ + position),
      std::min({bucket.slice - in_slice, part_size_ - place % part_size_, bucket.end() - offset})};
}

}  // namespace headroom::optim
