#include "families/hub_models.h"

#include "base/ticker.h"
#include "comm/heartbeat.h"
#include "families/all.h"
#include "hub/fetch.h"

namespace headroom::families {
namespace {

std::vector<std::string> known_types() {
  std::vector<std::string> types;
  for (const Entry& entry : all())
    std::ranges::copy(entry.interchange.transformers_types, std::back_inserter(types));
  return types;
}

fs::path snapshot_of(const fs::path& name) { return hub::fetch(name, known_types()); }

}  // namespace

fs::path download_model(const fs::path& name) {
  return hub::model_in(snapshot_of(name), known_types());
}

fs::path fetch_model(const comm::World& world, const fs::path& model) {
  if (!hub::Name::is_one(model)) return model;
  std::string folder;
  world.patiently([&] {
    // The transfer has a time limit of its own, and waiting for it takes no processor time.
    const Ticker alive(1, comm::heartbeat::beat);
    if (world.leads()) folder = snapshot_of(model);
  });
  world.broadcast(folder);
  fs::path pinned = hub::Name(model).at(fs::path(folder).filename());
  // A host that does not share rank 0's cache fills its own, with the same commit.
  world.patiently([&] {
    const Ticker alive(1, comm::heartbeat::beat);
    hub::adopt(pinned, folder);
    hub::adopt(model, snapshot_of(pinned));
  });
  return pinned;
}

}  // namespace headroom::families
