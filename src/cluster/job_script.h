#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/files.h"

namespace headroom::cluster {

// slurm/train.sbatch, as it was when the program was built.
extern const std::string_view kTrainScript;

struct Job {
  fs::path program, run;
  std::vector<std::string> arguments;  // The arguments of `headroom train`.
  // Flags for #SBATCH lines. They never contain text that the user typed.
  std::vector<std::string> requests;
};

// Returns `script` with the job's program and arguments built in, so that it runs without
// arguments. The job's requests override the script's own #SBATCH lines.
std::string script_for(const Job& job, std::string_view script);

// Refuses a job.sbatch in the run folder that `submit` did not write, or that was edited since.
void require_own_script(const Job& job);

// The user's `flags` override the #SBATCH lines of both the job and the script.
std::vector<std::string> sbatch_command(const Job& job, const std::vector<std::string>& flags);

inline fs::path script_path(const Job& job) { return job.run / "job.sbatch"; }
inline fs::path log_path(const Job& job) { return job.run / "slurm.log"; }

}  // namespace headroom::cluster
