#include "ops/nn/past_frames.h"

#include "graph/runtime/context.h"
#include "kernels/nn/past_frames.h"

namespace headroom::ops {
namespace {

using graph::Axis;
using graph::Context;
using graph::Node;
using graph::Sizes;
using graph::Tensor;

Past past_of(const Node& node) { return {node.get<Axis>("seen"), node.get<int>("most")}; }

int64_t past_length(Past past, const Sizes& sizes) {
  return std::min<int64_t>(past.most, sizes.length(past.seen, 0));
}

Axis lengthened(const Tensor& x, Past past) {
  const auto compute = [](const graph::ComputedLength& self, const Sizes& sizes, int stream) {
    return sizes.length(self.first, stream) + past_length({self.second, self.number}, sizes);
  };
  return x.graph->computed_axis({"with_past", compute, x.axis(), past.seen, past.most});
}

class WithPast final : public graph::Op {
 public:
  explicit WithPast(Node& node)
      : x_(node.input("x")),
        past_(past_of(node)),
        first_column_(node.get<int>("first_column")),
        y_(node.result({lengthened(x_, past_), node.get<int>("columns")})) {
    node.require(x_.shape.fold == 1 && first_column_ + y_.width() <= x_.width(),
                 "its input lacks those columns");
  }

  void measure_carried(Carver& memory, int streams, DType type) const override {
    take_cache(memory, streams, type);
  }

  void forward(Context& c) const override {
    Carver carried = c.carried();
    const kernels::FrameCache cache = take_cache(carried, c.streams(), c.type());
    c.run(kernels::JoinPastFrames{cache, c.ragged(x_.axis()), c.ragged(y_.axis()),
                                  c.value(x_).data.plus(first_column_, c.type()), x_.width(),
                                  c.value(y_).data});
    c.run(kernels::KeepPastFrames{cache, c.ragged(y_.axis()), c.value(y_).data});
  }

 private:
  kernels::FrameCache take_cache(Carver& memory, int64_t streams, DType type) const {
    return {memory.take(streams * past_.most * y_.width(), type), past_.most, y_.width()};
  }

  Tensor x_;
  Past past_;
  int first_column_;
  Tensor y_;
};

class WithoutPast final : public graph::Op {
 public:
  explicit WithoutPast(Node& node)
      : x_(node.input("x")),
        past_(past_of(node)),
        y_(node.result({node.get<Axis>("frames"), x_.width()})) {}

  void forward(Context& c) const override {
    c.run(kernels::ExcerptFrames{c.ragged(x_.axis()), c.ragged(y_.axis()),
                                 static_cast<int>(past_length(past_, c.sizes())), x_.width(),
                                 c.value(x_).data, c.value(y_).data});
  }

 private:
  Tensor x_;
  Past past_;
  Tensor y_;
};

}  // namespace

Tensor with_past(Tensor x, Past past, int first_column, int columns) {
  return x.graph->add<WithPast>("with past", {{"x", x},
                                              {"seen", past.seen},
                                              {"most", past.most},
                                              {"first_column", first_column},
                                              {"columns", columns}});
}

Tensor without_past(Tensor x, Past past, Axis frames) {
  return x.graph->add<WithoutPast>(
      "without past", {{"x", x}, {"seen", past.seen}, {"most", past.most}, {"frames", frames}});
}

}  // namespace headroom::ops
