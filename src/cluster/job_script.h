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
  std::vector<std::string> arguments;  // Of `train`.
  std::vector<std::string> requests;   // Flags for #SBATCH lines. None holds a user's text.
};

// `script`, made to need no arguments. The job's requests overrule the script's own.
std::string script_for(const Job& job, std::string_view script);

// Refuses a job.sbatch in the run folder that `submit` did not write, or that was edited since.
void require_own_script(const Job& job);

// The user's `flags` overrule both.
std::vector<std::string> sbatch_command(const Job& job, const std::vector<std::string>& flags);

inline fs::path script_path(const Job& job) { return job.run / "job.sbatch"; }
inline fs::path log_path(const Job& job) { return job.run / "slurm.log"; }

}  // namespace headroom::cluster
