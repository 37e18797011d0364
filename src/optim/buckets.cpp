#include "optim/buckets.h"

#include "kernels/optim/optimizer.h"

namespace headroom::optim {
namespace {

// The last bucket's transfer cannot overlap the backward pass, so there should be several buckets.
// But a link reaches its full bandwidth only with messages of tens of megabytes.
constexpr int64_t kFewestBuckets = 8;
constexpr int64_t kLargestBucket = 8 << 20;

}  // namespace

Buckets::Buckets(int64_t parameters_size, int ranks) : ranks_(ranks) {
  const int64_t unit = int64_t{ranks} * kernels::SumOfSquares::kUnit;
  flat_size_ = round_up(parameters_size, unit);
  bucket_size_ = round_up(std::min(ceil_div(flat_size_, kFewestBuckets), kLargestBucket), unit);
}

int Buckets::count() const { return static_cast<int>(ceil_div(flat_size_, bucket_size_)); }

Span Buckets::bucket(int index) const {
  return Span{index * bucket_size_, bucket_size_}.overlap({0, flat_size_});
}

std::vector<Span> Buckets::slices(int rank) const {
  std::vector<Span> spans(count());
  for (int index = 0; index < count(); ++index) {
    const Span whole = bucket(index);
    spans[index] = {whole.first + rank * (whole.count / ranks_), whole.count / ranks_};
  }
  return spans;
}

}  // namespace headroom::optim
