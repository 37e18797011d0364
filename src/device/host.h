#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/files.h"

// Facts about the machine that this process runs on.
namespace headroom::host {

std::string name();
std::string processor_name();

// The cores that this process may run on, which launchers and schedulers restrict.
std::vector<int> allowed_cores();

// The machine's memory, or the tightest cgroup limit on this process or its ancestors.
// /proc and /sys are looked up under `root`.
int64_t memory_limit(const fs::path& root = "/");

// Whether the machine has NVIDIA GPUs, even if their driver is missing or broken. /sys and /dev are
// looked up under `root`.
bool has_nvidia_cards(const fs::path& root = "/");

int64_t resident_bytes();
int64_t peak_resident_bytes();

}  // namespace headroom::host
