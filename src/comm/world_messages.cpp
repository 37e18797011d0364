#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "comm/mpi_calls.h"
#include "comm/world.h"

namespace headroom::comm {
namespace {

// Several texts in one buffer, as MPI's collectives with unequal lengths take them.
struct Joined {
  explicit Joined(std::vector<int> sizes) : lengths(std::move(sizes)), starts(lengths.size()) {
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
    text.resize(std::reduce(lengths.begin(), lengths.end()));
  }

  std::vector<std::string> parts() const {
    std::vector<std::string> all(lengths.size());
    for (size_t i = 0; i < all.size(); ++i) all[i] = text.substr(starts[i], lengths[i]);
    return all;
  }

  std::vector<int> lengths, starts;
  std::string text;
};

}  // namespace

int64_t World::largest(int64_t value) const {
  const Exchange exchange(*this);
  if (size_ > 1) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, handle_of(*this));
  return value;
}

uint64_t World::sum(uint64_t value) const {
  const Exchange exchange(*this);
  if (size_ > 1) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, handle_of(*this));
  return value;
}

void World::collect_bytes(const void* mine, int bytes, void* all) const {
  const Exchange exchange(*this);
  if (size_ == 1) {
    std::memcpy(all, mine, bytes);
  } else {
    MPI_Gather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, 0, handle_of(*this));
  }
}

void World::gather_bytes(const void* mine, int bytes, void* all) const {
  const Exchange exchange(*this);
  if (size_ == 1) {
    std::memcpy(all, mine, bytes);
  } else {
    MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, handle_of(*this));
  }
}

void World::broadcast_bytes(void* data, size_t bytes, int from) const {
  const Exchange exchange(*this);
  if (size_ > 1) MPI_Bcast(data, static_cast<int>(bytes), MPI_BYTE, from, handle_of(*this));
}

void World::broadcast(std::string& text, int from) const {
  std::vector<char> characters(text.begin(), text.end());
  broadcast(characters, from);
  text.assign(characters.begin(), characters.end());
}

std::vector<std::string> World::collect(const std::string& text) const {
  if (size_ == 1) return {text};
  const auto length = static_cast<int>(text.size());
  Joined all(collect(length));
  const Exchange exchange(*this);
  MPI_Gatherv(text.data(), length, MPI_BYTE, all.text.data(), all.lengths.data(), all.starts.data(),
              MPI_BYTE, 0, handle_of(*this));
  return all.parts();
}

std::vector<std::string> World::gather(const std::string& text) const {
  if (size_ == 1) return {text};
  Joined all(gather(static_cast<int>(text.size())));
  const Exchange exchange(*this);
  MPI_Allgatherv(text.data(), all.lengths[rank_], MPI_BYTE, all.text.data(), all.lengths.data(),
                 all.starts.data(), MPI_BYTE, handle_of(*this));
  return all.parts();
}

std::vector<std::string> World::exchange(std::vector<std::string> parcels) const {
  std::string own = std::exchange(parcels[rank_], {});
  if (any(std::ranges::any_of(parcels, [](const std::string& each) { return !each.empty(); }))) {
    std::vector<int> lengths(size_);
    for (int rank = 0; rank < size_; ++rank) lengths[rank] = static_cast<int>(parcels[rank].size());
    Joined sent(lengths);
    for (int rank = 0; rank < size_; ++rank)
      std::ranges::copy(std::exchange(parcels[rank], {}), sent.text.begin() + sent.starts[rank]);
    const Exchange exchange(*this);
    MPI_Alltoall(sent.lengths.data(), 1, MPI_INT, lengths.data(), 1, MPI_INT, handle_of(*this));
    Joined received(lengths);
    MPI_Alltoallv(sent.text.data(), sent.lengths.data(), sent.starts.data(), MPI_BYTE,
                  received.text.data(), received.lengths.data(), received.starts.data(), MPI_BYTE,
                  handle_of(*this));
    parcels = received.parts();
  }
  parcels[rank_] = std::move(own);
  return parcels;
}

}  // namespace headroom::comm
