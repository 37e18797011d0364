#pragma once

namespace headroom {

// The width of the terminal that shows standard error, directly or through an mpirun on this host.
// It is 0 if there is no such terminal, or if the terminal cannot move its cursor.
int terminal_columns();

}  // namespace headroom
