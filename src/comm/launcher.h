#pragma once

// What the environment says of how this process was started.
namespace headroom::comm::launcher {

// Whether there is an MPI job to join. Refuses several Slurm tasks that have no way to meet.
bool offers_mpi();

// Refuses an MPI world with fewer ranks than the launcher started.
void require_all_ranks(int world_size);

// Warns if only one rank runs in a Slurm allocation for several tasks.
void warn_of_unused_tasks(int world_size);

}  // namespace headroom::comm::launcher
