#include "checkpoint/resume.h"

#include <cstring>

#include "checkpoint/format.h"
#include "checkpoint/tensor_match.h"

namespace headroom::checkpoint {
namespace {

using format::Slot;

// In a parcel, each of these is followed by its values.
struct Piece {
  int64_t slot, first, count;
};

class Resumption {
 public:
  Resumption(const comm::World& world, const Checkpoint& checkpoint, const Holdings& holdings)
      : world_(world),
        checkpoint_(checkpoint),
        own_(holdings),
        parameters_(holdings.partition.parameters),
        device_(holdings.state.device()),
        sums_(wide(holdings.state.type())) {}

  void deliver_to_keepers() {
    std::vector<Wanted> wanted;
    world_.together([&] { wanted = wanted_chunks(); });
    // A round has about one full chunk from each rank, which bounds the memory for parcels.
    for (size_t next = 0; world_.any(next < wanted.size());) {
      std::vector<std::string> parcels(world_.size());
      world_.together([&] {
        for (int64_t read = 0; next < wanted.size() && read < formats::kChunkSize; ++next) {
          pack(wanted[next], parcels);
          read += wanted[next].chunk->count;
        }
      });
      parcels = own_.mesh.seats.exchange(std::move(parcels));
      world_.together([&] {
        for (const std::string& parcel : parcels) unpack(parcel);
      });
    }
    require_all_slots();
  }

  // `holders` are the ranks that hold the same slices of these buckets as this one.
  void pass_to_replicas(const optim::Buckets& buckets, const comm::World& holders) {
    if (holders.size() == 1) return;
    const int position = own_.mesh.seats.rank() % buckets.group();
    for (int from = 0; from < holders.size(); ++from) {
      for (const optim::Span& span : buckets.slices_of_part(from * buckets.group() + position)) {
        for (int64_t first = span.first; first < span.end(); first += formats::kChunkSize) {
          for (const auto& [slot, name] : format::kSlots) {
            if (!has(slot, first)) continue;
            std::vector<float> values;
            if (from == holders.rank())
              values = get(slot, span.overlap({first, formats::kChunkSize}));
            holders.broadcast(values, from);
            if (from != holders.rank()) set(slot, first, values);
          }
        }
      }
    }
  }

  // The state that every rank holds whole is small, and all in rank 0's file.
  void share_whole_state() {
    std::vector<optim::WholeState> all = own_.optimizer.whole_state();
    for (const graph::NamedTensor& tensor : parameters_.statistics()) {
      all.push_back(
          {format::kWeights, tensor.name, own_.state.statistics(tensor.offset), tensor.size});
      if (own_.optimizer.averaged == 0) continue;
      all.push_back({format::kAverage, tensor.name,
                     own_.optimizer.average_statistics(tensor.offset), tensor.size});
    }
    std::vector<float> values;
    world_.on_leader([&] {
      for (const optim::WholeState& whole : all)
        std::ranges::copy(checkpoint_.read_slot(whole.slot, whole.name, 0, whole.count),
                          std::back_inserter(values));
    });
    world_.broadcast(values);
    world_.together([&] {
      std::span<const float> rest = values;
      for (const optim::WholeState& whole : all) {
        device_.write(whole.address, sums_, rest.first(whole.count));
        rest = rest.subspan(whole.count);
      }
    });
  }

 private:
  struct Wanted {
    const Checkpoint::Chunk* chunk;
    Slot slot;
    int64_t flat_offset;
  };

  bool has(Slot slot, int64_t flat_offset) const {
    if (flat_offset >= 0) return format::is_saved(own_.optimizer, slot);
    return slot == Slot::kMaster && !parameters_.has_base();
  }

  std::vector<Wanted> wanted_chunks() const {
    std::map<std::string_view, const graph::NamedTensor*> tensors;
    for (const graph::NamedTensor& tensor : parameters_.parameters())
      tensors[tensor.name] = &tensor;
    std::vector<Wanted> wanted;
    for (const Checkpoint::Chunk& chunk : checkpoint_.own_chunks()) {
      const auto found = tensors.find(chunk.name);
      if (found == tensors.end()) continue;
      const graph::NamedTensor& tensor = *found->second;
      for (const auto& [slot, name] : format::kSlots) {
        if (name != chunk.slot || !has(slot, tensor.offset)) continue;
        if (chunk.first < 0 || chunk.first + chunk.count > tensor.size)
          checkpoint_.refuse_damaged(
              fmt::format("{}/{} has a part beyond its end", name, chunk.name));
        wanted.push_back({&chunk, slot, tensor.offset + chunk.first});
      }
    }
    return wanted;
  }

  void pack(const Wanted& wanted, std::vector<std::string>& parcels) {
    const std::vector<float> values = checkpoint_.read(*wanted.chunk);
    if (wanted.slot == Slot::kMaster)
      require_in_range(own_.state.type(), values, wanted.chunk->name, checkpoint_.origin());
    read_[wanted.slot] += values.size();
    const optim::Buckets& buckets = own_.partition.buckets_of(wanted.flat_offset);
    for (int64_t done = 0; done < std::ssize(values);) {
      const optim::Buckets::Keeper keeper = buckets.keeper_of(wanted.flat_offset + done);
      const Piece piece{static_cast<int64_t>(wanted.slot), wanted.flat_offset + done,
                        std::min(keeper.count, std::ssize(values) - done)};
      parcels[keeper.seat]
          .append(reinterpret_cast<const char*>(&piece), sizeof piece)
          .append(reinterpret_cast<const char*>(&values[done]), piece.count * sizeof(float));
      done += piece.count;
    }
  }

  void unpack(std::string_view parcel) const {
    while (!parcel.empty()) {
      Piece piece{};
      std::memcpy(&piece, parcel.data(), sizeof piece);
      parcel.remove_prefix(sizeof piece);
      std::vector<float> values(piece.count);
      parcel.remove_prefix(
          parcel.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(float)));
      set(static_cast<Slot>(piece.slot), piece.first, values);
    }
  }

  void require_all_slots() {
    for (const auto& entry : format::kSlots) {
      uint64_t expected = 0;
      for (const graph::NamedTensor& tensor : parameters_.parameters())
        expected += has(entry.first, tensor.offset) ? tensor.size : 0;
      if (world_.sum(read_[entry.first]) == expected) continue;
      world_.on_leader([&] {
        checkpoint_.refuse_damaged(fmt::format("a part of the {} is missing", entry.second));
      });
    }
  }

  std::vector<float> get(Slot slot, optim::Span span) const {
    if (span.first >= 0)
      return device_.read<float>(own_.optimizer.address(slot, span.first), sums_, span.count);
    if (!is_narrow(own_.state.type()))
      return device_.read<float>(own_.state.weights(span.first), sums_, span.count);
    const auto first = own_.frozen.values.begin() + graph::place_of(own_.frozen.slices, span.first);
    return {first, first + span.count};
  }

  void set(Slot slot, int64_t first, std::span<const float> values) const {
    if (slot != Slot::kMaster)
      return device_.write(own_.optimizer.address(slot, first), sums_, values);
    Destination{own_.state, &own_.optimizer, &own_.frozen}.set(first, values);
  }

  const comm::World& world_;
  const Checkpoint& checkpoint_;
  const Holdings& own_;
  const graph::ParameterSet& parameters_;
  Device& device_;
  DType sums_;
  std::map<Slot, uint64_t> read_;  // The elements that this rank has read.
};

}  // namespace

void resume(const comm::World& world, Checkpoint& checkpoint, const Holdings& holdings,
            bool with_average) {
  const optim::Partition& partition = holdings.partition;
  const comm::Mesh& mesh = holdings.mesh;
  world.together([&] { require_same_tensors(checkpoint, partition.parameters, true); });
  checkpoint.restore_counters(holdings.optimizer, with_average);
  Resumption resumption(world, checkpoint, holdings);
  resumption.deliver_to_keepers();
  resumption.share_whole_state();
  checkpoint.close_files();
  resumption.pass_to_replicas(partition.trained, mesh.replicas);
  resumption.pass_to_replicas(partition.frozen,
                              partition.placement.shards_weights() ? mesh.replicas : mesh.seats);
  holdings.optimizer.share_weights(*mesh.within);
}

}  // namespace headroom::checkpoint
