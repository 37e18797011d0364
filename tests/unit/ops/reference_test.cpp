#include <fstream>

#include "device/cpu/cpu_device.h"
#include "formats/json_file.h"
#include "formats/safetensors.h"
#include "selftest/trial.h"
#include "tests/support/files.h"
#include "tests/unit/ops/loss_problem.h"

namespace headroom::test {
namespace {

// A padded reference case, read as packed tensors.
class LossCase {
 public:
  explicit LossCase(const fs::path& path)
      : file_(path), frames_(file_.read("input_lengths")), labels_(file_.read("target_lengths")) {}

  Vector whole(const std::string& name) const {
    const std::vector<float> values = file_.read(name);
    return {values.begin(), values.end()};
  }

  Vector packed(const std::string& name) const {
    const formats::Dimensions& shape = file_.entry(name).shape;
    const Vector padded = whole(name);
    const int64_t inner = shape.size() == 4 ? shape[2] : 1;
    Vector values;
    for (int64_t row = 0; row < std::ssize(padded) / shape.back(); ++row) {
      const int64_t utterance = row / inner / shape[1];
      const float length =
          name.ends_with("predictor") ? labels_[utterance] + 1 : frames_[utterance];
      if (row / inner % shape[1] >= length || row % inner > labels_[utterance]) continue;
      values.insert(values.end(), padded.begin() + row * shape.back(),
                    padded.begin() + (row + 1) * shape.back());
    }
    return values;
  }

  LossProblem problem(const Json& line) const {
    LossProblem p{.frames = {frames_.begin(), frames_.end()},
                  .options = {.blank = line["blank"],
                              .durations = line["durations"],
                              .sigma = line["sigma"],
                              .fastemit = line["fastemit_lambda"]}};
    const Vector targets = whole("targets");
    for (size_t i = 0; i < labels_.size(); ++i) {
      const auto first = targets.begin() + i * (targets.size() / labels_.size());
      p.labels.emplace_back(first, first + static_cast<int>(labels_[i]));
    }
    if (line["activation"].is_null()) {
      p.outputs = static_cast<int>(file_.entry("logits").shape.back());
      p.logits = packed("logits");
      return p;
    }
    if (line["activation"] == "tanh") p.options.activation = kernels::Activation::kTanh;
    p.encoder = packed("encoder");
    p.predictor = packed("predictor");
    p.weight = whole("weight");
    p.bias = whole("bias");
    p.outputs = static_cast<int>(p.bias.size());
    return p;
  }

 private:
  formats::SafetensorsReader file_;
  std::vector<float> frames_, labels_;
};

TEST(ReferenceLosses, AllMatch) {
  SKIP_WITHOUT_FIXTURES();
  const fs::path folder = fixtures_folder() / "reference/losses";
  std::ifstream lines(folder / "cases.jsonl");
  int cases = 0;
  double worst_loss = 0, worst_gradient = 0;
  for (std::string text; std::getline(lines, text); ++cases) {
    const auto line = Json::parse(text);
    const std::string name = line["file"];
    SCOPED_TRACE(name);
    const LossCase expected(folder / name);
    const LossProblem problem = expected.problem(line);
    const LossAnswer found =
        (line["kind"] == "ctc" ? solve_ctc : solve_transducer)(problem, *open_cpu(1), DType::kF32);
    const auto expect = [&](const Vector& values, const Vector& wanted, double limit,
                            double& worst) {
      const double error = selftest::relative_error(values, wanted, 1);
      EXPECT_LE(error, limit);
      worst = std::max(worst, error);
    };
    expect(found.losses, expected.whole("loss"), 1e-5, worst_loss);
    if (!problem.logits.empty()) {
      expect(found.dlogits, expected.packed("grad.logits"), 1e-3, worst_gradient);
      continue;
    }
    expect(found.dencoder, expected.packed("grad.encoder"), 1e-3, worst_gradient);
    expect(found.dpredictor, expected.packed("grad.predictor"), 1e-3, worst_gradient);
    expect(found.dweight, expected.whole("grad.weight"), 1e-3, worst_gradient);
    expect(found.dbias, expected.whole("grad.bias"), 1e-3, worst_gradient);
  }
  EXPECT_GT(cases, 0);
  fmt::print("{} cases; the largest errors are {:.1e} in a loss and {:.1e} in a gradient\n", cases,
             worst_loss, worst_gradient);
}

}  // namespace
}  // namespace headroom::test
