// Preloaded into a rank, this gives it a slow file system or a failing MPI.
//
//   SLOW_PATHS, SLOW_SECONDS  Opening a path that holds this text takes so long,
//   SLOW_AFTER                once this file exists, if one is named.
//   LIST_OPENS                Each path that a rank opens to read is added to LIST_OPENS-RANK.
//   FAIL_MPI                  MPI_Allgather fails with MPI_ERR_COUNT, which is 2 in Open MPI.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

// Under names of their own, since the C library's headers define `open` in several ways.
extern "C" int slow_open(const char* path, int flags, mode_t mode) asm("open");
extern "C" int failing_gather(const void* mine, int count, void* type, void* all, int all_count,
                              void* all_type, void* communicator) asm("MPI_Allgather");

namespace {

void list_open(const char* path) {
  const char* list = std::getenv("LIST_OPENS");
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  if (list == nullptr || rank == nullptr) return;
  const std::string file = std::string(list) + "-" + rank;
  const auto listing = static_cast<int>(
      syscall(SYS_openat, AT_FDCWD, file.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600));
  dprintf(listing, "%s\n", path);
  close(listing);
}

}  // namespace

int slow_open(const char* path, int flags, mode_t mode) {
  if ((flags & O_ACCMODE) == O_RDONLY) list_open(path);
  const char* slow = std::getenv("SLOW_PATHS");
  const char* seconds = std::getenv("SLOW_SECONDS");
  const char* after = std::getenv("SLOW_AFTER");
  if (slow != nullptr && seconds != nullptr && std::strstr(path, slow) != nullptr &&
      (after == nullptr || access(after, F_OK) == 0)) {
    std::this_thread::sleep_for(std::chrono::duration<double>(std::strtod(seconds, nullptr)));
  }
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}

int failing_gather(const void* mine, int count, void* type, void* all, int all_count,
                   void* all_type, void* communicator) {
  const auto real = reinterpret_cast<decltype(&failing_gather)>(dlsym(RTLD_NEXT, "MPI_Allgather"));
  return real(mine, std::getenv("FAIL_MPI") != nullptr ? -1 : count, type, all, all_count, all_type,
              communicator);
}
