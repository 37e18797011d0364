#include "data/sources/paths.h"
#include "data/sources/recognition.h"
#include "data/sources/source.h"
#include "data/sources/source_context.h"
#include "data/store/store.h"

namespace headroom::data {

std::vector<std::unique_ptr<Source>> open_sources(const std::vector<fs::path>& paths,
                                                  const SourceOptions& options) {
  const auto context = std::make_shared<SourceContext>(options);
  std::vector<std::unique_ptr<Source>> sources;
  for (const fs::path& list : paths) {
    for (const fs::path& path : expand_list(list)) {
      refuse_if_part_of_store(path);
      if (is_store(path)) {
        refuse("{}: this is a store already. Use it as it is, or give the manifest it came from.",
               path.string());
      }
      for (auto& source : recognise(path, context)) sources.push_back(std::move(source));
    }
  }
  if (sources.empty()) refuse("there is no data to prepare. Give at least one manifest.");
  return sources;
}

}  // namespace headroom::data
