#pragma once

#include "hub/cache.h"
#include "hub/client.h"

namespace headroom::hub {

struct RemoteFile {
  std::string name;
  std::string path;  // On the hub.
  std::string hash;  // SHA-256 or, for a small file, Git's SHA-1.
  int64_t bytes;     // -1 if the hub does not say.
};

// Puts the file's blob in the cache, unless it is there. A broken transfer goes on where it
// stopped, in this process or a later one. Refuses contents that do not have the hash.
void download(const Client& client, const Cache& cache, const RemoteFile& file);

}  // namespace headroom::hub
