#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/files.h"
#include "plan/memory_plan.h"
#include "plan/profile.h"

// Each function returns a whole HTML file.
namespace headroom::report {

std::string run_page(const fs::path& run);

// Several runs, laid over each other.
std::string comparison_page(const std::vector<fs::path>& runs);

// Draws the JSON results that `bench scaling` and `bench comm` print.
std::string benchmark_page(const std::vector<fs::path>& files);

// `profiles` has the profile of each of plan.largest_batches, keyed by the same device limits.
std::string plan_page(std::string_view title, std::string_view headline,
                      const plan::MemoryPlan& plan,
                      const std::map<int64_t, plan::Profile>& profiles);

}  // namespace headroom::report
