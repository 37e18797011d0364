// Makes each call of NVIDIA's libraries fail in turn, in a start, a step and the last save. A call
// is known by its site: the chain of functions that leads to it.

#include <atomic>
#include <future>
#include <map>
#include <random>
#include <regex>

#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

struct Injection {
  std::string site, failure;
};

struct Sweep {
  std::string name, model;
  int ranks;
  Words overrides;
  std::string functions;  // A pattern of those that are made to fail.
  int sample;             // How many injections a short run makes.
};

std::ostream& operator<<(std::ostream& out, const Sweep& sweep) { return out << sweep.name; }

// Every call can fail, and those that take memory or start work can do so in other ways too.
std::vector<Injection> injections_at(const std::string& site) {
  static const std::regex takes_memory(
      "(cudaMalloc|cudaHostAlloc|cudaSetDevice|cudaLaunchKernel|cublasLtCreate|cublasLtMatmul|"
      "cudnnCreate|cudnn(RNN|Convolution)(Forward|Backward).*|cudnnBackendExecute):.*");
  static const std::regex can_be_lost("(cuda(Stream|Event)Synchronize|nccl(All|Reduce)).*");
  std::vector<Injection> all = {{site, "error"}};
  if (std::regex_match(site, takes_memory)) all.push_back({site, "memory"});
  if (std::regex_match(site, can_be_lost)) all.push_back({site, "lost"});
  return all;
}

class EveryCall : public Simulated, public testing::WithParamInterface<Sweep> {
 protected:
  // The last rank is the one that fails.
  Finished train_with(const std::string& run, const std::string& settings) const {
    const Words brief = {"data.train=" + at("store"),
                         "train.steps=1",
                         "batch.seconds=1.5",
                         "precision=bf16",
                         "device=cuda",
                         "model.encoder.blocks=1"};
    return simulate(GetParam().ranks,
                    std::regex_replace(settings, std::regex("="), fmt::format("@{}=", last_rank())),
                    on_gpu(run, brief + GetParam().overrides), 60);
  }
  static int last_rank() { return std::max(GetParam().ranks - 1, 0); }

  std::vector<Injection> choose_injections() const {
    std::vector<Injection> all;
    const std::regex chosen(GetParam().functions + ":.*");
    for (const Event& event : events(last_rank())) {
      if (event.kind != "site" || !std::regex_match(event.name, chosen)) continue;
      std::ranges::copy(injections_at(event.name), std::back_inserter(all));
    }
    fmt::print("there are {} injections\n", all.size());
    std::mt19937 random(all.size());
    std::ranges::shuffle(all, random);
    if (wants_long_tests()) return all;
    // A sample has different functions, for a few of them make nearly all calls.
    std::map<std::string, Injection> by_function;
    for (const Injection& each : all)
      by_function.emplace(each.site.substr(0, each.site.find(':')) + each.failure, each);
    all.clear();
    for (const auto& entry : by_function) all.push_back(entry.second);
    std::ranges::shuffle(all, random);
    all.resize(std::min<size_t>(all.size(), GetParam().sample));
    return all;
  }

  // Returns how the run ended.
  std::string try_injection(const Injection& injection, const Json& clean) const {
    const std::string run = injection.site + "-" + injection.failure;
    const Finished finished = train_with(
        run,
        fmt::format("fail={} fail_with={} report={}", injection.site, injection.failure, at(run)));
    SCOPED_TRACE(run + "\n" + finished.log);
    const std::string report = at(fmt::format("{}-{}.tsv", run, last_rank()));
    EXPECT_THAT(contents_of(report), testing::HasSubstr("\nfailure\t"));
    EXPECT_FALSE(fs::exists(folder / run / "skipped"));
    if (finished.status == 0) {
      // Another kernel or micro-batch may round otherwise.
      const Json step = records(run + "/metrics.jsonl").at(0);
      EXPECT_EQ(step["utterances"], clean["utterances"]);
      for (const char* key : {"loss", "grad_norm"})
        EXPECT_NEAR(step[key].get<double>() / clean[key].get<double>(), 1, 5e-3) << key;
    } else {
      static const std::regex names_cause("(CUDA|cuBLASLt|cuDNN|NCCL) (failed|ran out)|use a GPU");
      EXPECT_TRUE(std::regex_search(finished.log, names_cause));
      // Memory that is lacking before step 1 is the user's to mend, as is a host without a GPU.
      const bool may_refuse =
          injection.failure == "memory" || injection.site.starts_with("cudaGetDeviceCount");
      EXPECT_TRUE(finished.status == 76 || (may_refuse && finished.status <= 2)) << finished.status;
    }
    fs::remove_all(folder / run);
    fs::remove(report);
    return finished.status == 0 ? "recovered" : fmt::format("status {}", finished.status);
  }
};

TEST_P(EveryCall, ThatFailsIsRecoveredFromOrNamed) {
  use_model(GetParam().model);
  // No folder can be made under a file, so every run that tunes must do so afresh.
  setenv("XDG_CACHE_HOME", at("small.yaml").c_str(), 1);
  const Words config = {"--config", at("small.yaml"), "--out", at("store")};
  ASSERT_EQ(run(0, Words{"prepare", at("valid.jsonl")} + config).status, 0);
  const Finished clean = train_with("clean", "sites=1");
  ASSERT_EQ(clean.status, 0) << clean.log;
  const Json step = records("clean/metrics.jsonl").at(0);
  const std::vector<Injection> injections = choose_injections();
  ASSERT_FALSE(injections.empty());

  std::atomic<size_t> next = 0;
  const auto work = [&] {
    Words outcomes;
    for (size_t i = next++; i < injections.size(); i = next++) {
      outcomes.push_back(try_injection(injections[i], step));
      if (i % 100 == 99) fmt::print("{} are done\n", i + 1);
    }
    return outcomes;
  };
  std::vector<std::future<Words>> workers(wants_long_tests() ? std::thread::hardware_concurrency()
                                                             : 1);
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  std::map<std::string, int> counts;
  for (auto& worker : workers) {
    for (const std::string& outcome : worker.get()) ++counts[outcome];
  }
  for (const auto& [outcome, count] : counts) fmt::print("{}: {}\n", outcome, count);
}

// One rank makes every call that two do, apart from NCCL's and those around them, and far sooner.
INSTANTIATE_TEST_SUITE_P(
    Sweeps, EveryCall,
    testing::Values(Sweep{"Alone", "conformer", 0, {}, ".*", 25},
                    Sweep{"Tuning",
                          "conformer",
                          0,
                          {"kernel_tuning=true"},
                          "(cudaEvent.*|cudaMalloc|cublasLtMatmul|cublasLtMatmulAlgo.*)",
                          6},
                    Sweep{"Cudnn", "wav2vec2", 0, {}, "cudnn.*", 12},
                    Sweep{"TwoRanks",
                          "conformer",
                          2,
                          {"memory.sharding=on"},
                          "(nccl|cudaStream|cudaEvent|cudaDevice|cudaMalloc|cudaMemGetInfo).*",
                          12},
                    Sweep{"Groups",
                          "conformer",
                          4,
                          {"memory.sharding=weights", "memory.sharding_group=2",
                           "cluster.share_gpu=true", "batch.seconds=4", "batch.groups=4"},
                          "nccl.*",
                          6}),
    [](const testing::TestParamInfo<Sweep>& each) { return each.param.name; });

}  // namespace
}  // namespace headroom::test
