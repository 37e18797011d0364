#pragma once

namespace headroom {

// The width of the terminal on which standard error is shown, directly or through an mpirun on this
// host; 0 if there is none, or if it cannot move its cursor.
int terminal_columns();

}  // namespace headroom
