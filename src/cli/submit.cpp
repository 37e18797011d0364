#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "cli/commands.h"
#include "cli/forecast.h"
#include "cluster/job_script.h"
#include "hub/name.h"
#include "run/run_folder.h"
#include "train/setup/run_inputs.h"

namespace headroom::cli {
namespace {

using Hardware = comm::PlacementConfig::Hardware;

// The assumed memory of a node whose size is not given.
constexpr int64_t kUnknownCpuLimit = 1024 * kGiB;

struct Request {
  std::string run, script, card;
  int nodes = 0, gpus_per_node = 0, ranks_per_node = 0;
  bool dry_run = false;
  Words sbatch_flags;

  bool has_flag(std::string_view start) const {
    return std::any_of(sbatch_flags.begin(), sbatch_flags.end(),
                       [&](const std::string& flag) { return flag.starts_with(start); });
  }
  bool may_ask_for_gpus() const {
    return gpus_per_node > 0 || !script.empty() || has_flag("--gres") || has_flag("--gpus") ||
           has_flag("-G") || has_flag("--tres-per");
  }
};

void settle(Request& request, const train::Config& config) {
  for (const char* flag : {"-N", "--nodes", "-n", "--ntasks"}) {
    if (!request.has_flag(flag)) continue;
    refuse(
        "sbatch's {} would change the ranks that were planned for. Give --nodes, "
        "--gpus-per-node or --ranks-per-node before the --.",
        flag);
  }
  if (request.gpus_per_node == 0 &&
      (config.placement.device == Hardware::kCuda || !request.card.empty()))
    request.gpus_per_node = config.placement.share_gpu ? 1 : std::max(request.ranks_per_node, 1);
  if (request.ranks_per_node == 0) request.ranks_per_node = std::max(request.gpus_per_node, 1);
  if (int64_t{request.nodes} * request.ranks_per_node > kMostRanks)
    refuse("this job would have more than {} ranks. Lower --nodes.", kMostRanks);
  if (request.gpus_per_node > 0 && request.ranks_per_node > request.gpus_per_node &&
      config.placement.device != Hardware::kCpu && !config.placement.share_gpu) {
    refuse(
        "{} ranks a node would share {} GPUs. Leave --ranks-per-node out, or set "
        "cluster.share_gpu=true to rehearse.",
        request.ranks_per_node, request.gpus_per_node);
  }
}

// What a rank needs of a node's memory; 0 leaves it to the site's default.
int64_t memory_for_rank(const Forecast& forecast, const plan::MemoryConfig& memory) {
  const bool on_cpu = forecast.platform.device == DeviceKind::kCpu;
  if (on_cpu && memory.device.empty()) return 0;
  int64_t most = 0;
  for (const plan::RankPlan& rank : forecast.plan.ranks) {
    // The slack is for importing data, for MPI's and the driver's buffers, and for the file cache.
    // All of these count against a job's limit, and a plan may use all of memory.host.
    const int64_t host = std::max(rank.limits.host, rank.host + rank.host / 2 + 2 * kGiB);
    most = std::max(most, host + (on_cpu ? rank.limits.device : 0));
  }
  return most;
}

Words requests_for(const Request& request, int64_t rank_bytes, int loader_threads) {
  Words requests = {fmt::format("--nodes={}", request.nodes),
                    fmt::format("--ntasks-per-node={}", request.ranks_per_node)};
  if (request.gpus_per_node > 0) {
    requests.push_back(fmt::format("--gpus-per-node={}", request.gpus_per_node));
    if (!request.has_flag("--cpus-per-gpu"))
      requests.push_back(fmt::format("--cpus-per-task={}", 1 + loader_threads));
  }
  // sbatch refuses --mem beside --mem-per-cpu and --mem-per-gpu.
  if (rank_bytes > 0 && !request.has_flag("--mem=") && !request.has_flag("--mem-per"))
    requests.push_back(
        fmt::format("--mem={}M", ceil_div(rank_bytes * request.ranks_per_node, kMiB)));
  return requests;
}

void plan_and_submit(const Arguments& arguments, Request request) {
  const fs::path file = arguments.config_file();
  const train::Recipe recipe(file, arguments.overrides());
  train::check_recipe(recipe.config());
  settle(request, recipe.config());
  cluster::Job job{fs::read_symlink("/proc/self/exe"),
                   (fs::absolute(request.run) / "").lexically_normal().parent_path(),
                   {fs::absolute(file).string()}};
  // A launcher script, such as a bundle's, sets this variable so that the job runs the script too.
  if (const char* program = std::getenv("HEADROOM")) job.program = program;
  cluster::require_own_script(job);

  train::Start start = train::open_start(recipe, job.run);
  train::Config& config = start.config;
  if (start.resumed) {  // The plan takes the run's own tokenizer, since model.init may have gone.
    config.tokenizer.path = start.resumed->origin();
    config.tokenizer.change = data::TokenizerConfig::Change::kReplace;
  }
  job.arguments.insert(job.arguments.end(), arguments.overrides().begin(),
                       arguments.overrides().end());
  // The model is in the cache now, and with its commit named, the job does not ask the hub.
  if (hub::Name::is_one(config.init)) job.arguments.push_back("model.init=" + config.init.string());
  if (config.placement.device == Hardware::kAuto) {
    config.placement.device = request.gpus_per_node > 0 ? Hardware::kCuda : Hardware::kCpu;
    // Force CUDA, so that a job whose GPUs fail stops instead of running on the node's CPUs.
    if (request.gpus_per_node > 0) job.arguments.emplace_back("device=cuda");
    // Force the CPU for a job that asks for no GPUs, so that GPUs which its node happens to have
    // cannot make it refuse to start.
    const bool names_auto = std::ranges::count(arguments.overrides(), "device=auto") > 0;
    if (!request.may_ask_for_gpus() && !names_auto) job.arguments.emplace_back("device=cpu");
  }
  job.arguments.insert(job.arguments.end(), {"--out", job.run.string()});

  if (config.links.node_ranks == 0) config.links.node_ranks = request.ranks_per_node;
  const Forecast forecast(config, request.nodes * request.ranks_per_node, kUnknownCpuLimit,
                          request.card.empty() ? nullptr : &card_named(request.card),
                          start.resumed != nullptr);
  log::info("{}", forecast.text());
  if (!forecast.plan.refusal.empty()) refuse("{}", forecast.plan.refusal);
  const int64_t rank_bytes = memory_for_rank(forecast, config.memory);
  if (rank_bytes == 0)
    log::info("without memory.device, the plan takes the nodes' memory as ample");
  job.requests = requests_for(request, rank_bytes,
                              config.augmentation.enabled() ? forecast.plan.loader_threads : 1);

  const std::string script = cluster::script_for(
      job, request.script.empty() ? std::string(cluster::kTrainScript)
                                  : read_file(request.script, "the batch script", kMiB));
  const Words command = cluster::sbatch_command(job, request.sbatch_flags);
  if (request.dry_run) return fmt::print("{}\n# {}\n", script, shell_words(command));

  run::claim_run_folder(job.run);
  write_file(script_path(job), script);
  const ProgramResult submitted = run_program(command);
  if (submitted.status == 127)
    refuse("cannot start sbatch. Submit on a login node of a Slurm cluster, or add --dry-run.");
  if (submitted.status != 0)
    refuse("sbatch did not take {}. Mend what it names, with flags after --.",
           script_path(job).string());
  fmt::print("{}", submitted.output);
  log::info("the job's log will be {}", log_path(job).string());
}

}  // namespace

ExitStatus submit(const comm::World& world, const Words& words) {
  Arguments arguments(
      "submit CONFIG [key=value...] --out RUN --nodes N [--gpus-per-node G] [--card NAME] "
      "[--dry-run] "
      "[-- SBATCH_FLAG...]",
      "Plans a run and, if it fits, submits a job that requeues itself until the run is finished.\n"
      "It takes the keys of `train`.\n\n"
      "  headroom submit parakeet-tdt-1.1b data.train=train.store memory.device=78GiB "
      "\\\n    --out runs/big --nodes 2 --gpus-per-node 8 -- --partition=gpu --time=24:00:00");
  Request request;
  arguments.flags()("out", options::value(&request.run)->required()->value_name("RUN"),
                    "The run folder")(
      "nodes", bounded(request.nodes, "nodes", 1, kMostRanks)->required(), "Nodes")(
      "gpus-per-node", bounded(request.gpus_per_node, "gpus-per-node", 0, 1024),
      "GPUs on each; none trains on the CPUs")(
      "ranks-per-node", bounded(request.ranks_per_node, "ranks-per-node", 1, 1024),
      "By default one for each GPU, or else 1")("script",
                                                options::value(&request.script)->value_name("FILE"),
                                                "Your site's copy of train.sbatch")(
      "card", options::value(&request.card)->value_name("NAME"), card_help().c_str())(
      "dry-run", options::bool_switch(&request.dry_run), "Print the script, and submit nothing");
  const auto separator = std::find(words.begin(), words.end(), "--");
  if (separator != words.end()) request.sbatch_flags = {separator + 1, words.end()};
  if (arguments.parse(world, {words.begin(), separator}, 1, 1))
    world.on_leader([&] { plan_and_submit(arguments, request); });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
