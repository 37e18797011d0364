#include "comm/launcher.h"

#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"

namespace headroom::comm::launcher {
namespace {

bool is_set(const char* name) { return std::getenv(name) != nullptr; }

int64_t number_in(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? leading_integer(text) : 0;
}

[[noreturn]] void refuse_lone_tasks(const char* launcher, int64_t started, int world_size,
                                    const char* remedy) {
  refuse(
      "{} started {} tasks, but this one believes that it is rank 0 of {}, so each would train "
      "alone. {}",
      launcher, started, world_size, remedy);
}

constexpr const char* kSrunRemedy =
    "Start them with `srun --mpi=pmix` or, if `srun --mpi=list` lacks that, with mpirun.";

}  // namespace

bool offers_mpi() {
  if (is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMIX_RANK") || is_set("PMI_RANK")) return true;
  if (const int64_t tasks = number_in("SLURM_STEP_NUM_TASKS"); tasks > 1)
    refuse_lone_tasks("srun", tasks, 1, kSrunRemedy);
  return false;
}

void require_all_ranks(int world_size) {
  // Under mpirun, Slurm's variables count mpirun's daemons, not the ranks.
  const bool by_srun = !is_set("OMPI_COMM_WORLD_SIZE") && is_set("SLURM_STEP_NUM_TASKS");
  const int64_t started = number_in(is_set("OMPI_COMM_WORLD_SIZE") ? "OMPI_COMM_WORLD_SIZE"
                                    : is_set("PMI_SIZE")           ? "PMI_SIZE"
                                                                   : "SLURM_STEP_NUM_TASKS");
  if (started <= world_size) return;
  refuse_lone_tasks(
      by_srun ? "srun" : "mpirun", started, world_size,
      by_srun ? kSrunRemedy : "Use the mpirun of the MPI that headroom was built with.");
}

void warn_of_unused_tasks(int world_size) {
  const int64_t tasks = number_in("SLURM_NTASKS");
  if (world_size > 1 || tasks <= 1) return;
  log::warn("this job has {} tasks, but only one rank runs. `srun --mpi=pmix` starts them all.",
            tasks);
}

}  // namespace headroom::comm::launcher
