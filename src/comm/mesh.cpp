#include "comm/mesh.h"

namespace headroom::comm {

Mesh::Mesh(const World& world, int group_size, Device& device,
           std::unique_ptr<Collectives> collectives)
    : seats(world) {
  if (group_size == world.size()) {
    group = world;
    within = std::move(collectives);
  } else if (group_size == 1) {
    replicas = world;
    across = std::move(collectives);
  } else {
    collectives.reset();  // The plan has room for only two.
    seats = world.by_host();
    group = seats.split(seats.rank() / group_size, seats.rank());
    replicas = seats.split(seats.rank() % group_size, seats.rank());
    within = open_collectives(group, device, false);
    across = open_collectives(replicas, device, false);
  }
}

}  // namespace headroom::comm
