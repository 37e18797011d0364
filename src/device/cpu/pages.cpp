#include "device/cpu/pages.h"

#include <sys/mman.h>

#include "base/units.h"

namespace headroom {

Memory map_pages(int64_t bytes, bool commits) {
  if (bytes == 0) return {};
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | (commits ? 0 : MAP_NORESERVE), -1, 0);
  if (address == MAP_FAILED) {
    throw OutOfMemory(fmt::format("the host cannot allocate {}", format_bytes(bytes)), bytes);
  }
  madvise(address, bytes, MADV_HUGEPAGE);
  return {address, bytes, [bytes](void* block) { munmap(block, bytes); }};
}

}  // namespace headroom
