#pragma once

#include <mpi.h>

#include "comm/heartbeat.h"
#include "comm/world.h"

// What the files that call MPI have in common.
namespace headroom::comm {

inline MPI_Comm handle_of(const World& world) { return MPI_Comm_f2c(world.communicator()); }

// Different groups post different numbers of collectives, so the watchdog counts only the others.
inline void note_collective(const World& world) {
  world.is_part() ? heartbeat::beat() : heartbeat::count_collective();
}

// The scope of one blocking collective.
struct Exchange : heartbeat::Waiting {
  explicit Exchange(const World& world) : Waiting(!world.is_part()) { note_collective(world); }
};

}  // namespace headroom::comm
