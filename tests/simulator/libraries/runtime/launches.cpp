#include <boost/core/demangle.hpp>
#include <cstring>
#include <deque>
#include <map>

#include "tests/simulator/card/clock.h"
#include "tests/simulator/card/profile.h"
#include "tests/simulator/card/report.h"
#include "tests/simulator/card/streams.h"
#include "tests/simulator/libraries/runtime/context.h"
#include "tests/simulator/ptx/decode.h"
#include "tests/simulator/ptx/fat_binary.h"
#include "tests/simulator/ptx/grid.h"

// The entry points that nvcc's generated code calls, to register kernels and to launch them.
using namespace headroom::sim;
using namespace headroom::sim::runtime;

namespace {

constexpr int64_t kKernelCodeBytes = 256 << 10;  // A guess.

struct RegisteredModule {
  ptx::FatBinary binary;
  std::unique_ptr<ptx::Module> parsed;
};

struct RegisteredKernel {
  RegisteredModule* module;
  std::string mangled_name;
  std::string name;
  std::unique_ptr<ptx::GridRunner> runner;
  int64_t most_dynamic_shared = 48 << 10;
  std::map<std::vector<uint32_t>, LaunchProfile> profiles;
};

// By the address of their host function.
std::map<const void*, RegisteredKernel>& registered_kernels() {
  static auto* const all = new std::map<const void*, RegisteredKernel>;
  return *all;
}

std::string readable(const std::string& mangled) { return boost::core::demangle(mangled.c_str()); }

cudaError_t load_kernel(RegisteredKernel& kernel) {
  if (kernel.runner) return cudaSuccess;
  RegisteredModule& module = *kernel.module;
  if (!settings().any_code && !module.binary.has_code_for(settings().capability))
    return cudaErrorNoKernelImageForDevice;
  kernel.name = readable(kernel.mangled_name);
  if (!load_code(kernel.name, kKernelCodeBytes)) return cudaErrorMemoryAllocation;
  const Activity activity(kernel.name);
  if (!module.parsed) module.parsed = std::make_unique<ptx::Module>(module.binary.ptx());
  kernel.runner = std::make_unique<ptx::GridRunner>(
      ptx::decode_kernel(*module.parsed, kernel.mangled_name, settings().miscomputes(kernel.name)));
  return cudaSuccess;
}

// CUDA programming guide, "Technical Specifications per Compute Capability".
bool is_valid(const ptx::Launch& launch, const RegisteredKernel& kernel) {
  const int64_t threads = ptx::volume(launch.block);
  return threads > 0 && threads <= kernel.runner->kernel().most_threads && launch.block[2] <= 64 &&
         ptx::volume(launch.grid) > 0 && launch.grid[0] < 1U << 31 && launch.grid[1] < 1U << 16 &&
         launch.grid[2] < 1U << 16 && launch.shared_bytes <= kernel.most_dynamic_shared;
}

// Launches that differ only in their addresses and random keys do the same work.
std::vector<uint32_t> sizes_of(const ptx::Launch& launch) {
  std::vector<uint32_t> words(launch.parameters.size() / sizeof(uint32_t));
  std::memcpy(words.data(), launch.parameters.data(), words.size() * sizeof(uint32_t));
  for (size_t i = 1; i < words.size(); i += 2) {
    const bool is_address = allocation_at(uint64_t{words[i]} << 32 | words[i - 1]) != nullptr;
    if (is_address || std::min(words[i], words[i - 1]) >= 1U << 24) words[i] = words[i - 1] = 1;
  }
  words.insert(words.end(), launch.grid.begin(), launch.grid.end());
  return words;
}

void profile_launch(RegisteredKernel& kernel, ptx::Launch& launch) {
  const auto [entry, is_new] = kernel.profiles.try_emplace(sizes_of(launch));
  if (is_new) {
    const Activity activity(kernel.name);
    begin_operation({});
    const ptx::Resources resources = kernel.module->binary.resources_of(kernel.mangled_name);
    entry->second = {kernel.name,
                     ptx::volume(launch.grid),
                     ptx::volume(launch.block),
                     kernel.runner->kernel().shared_bytes + launch.shared_bytes,
                     resources.registers,
                     resources.stack_bytes,
                     kernel.runner->sample(launch, settings().sample)};
  }
  profile().launches.push_back(entry->second);
}

cudaError_t launch_kernel(const void* function, dim3 grid, dim3 block, void** arguments,
                          size_t shared_bytes, cudaStream_t stream) {
  RegisteredKernel& kernel = registered_kernels().at(function);
  if (const cudaError_t status = load_kernel(kernel); status != cudaSuccess) return status;
  const ptx::Kernel& code = kernel.runner->kernel();
  ptx::Launch launch{{grid.x, grid.y, grid.z},
                     {block.x, block.y, block.z},
                     static_cast<int64_t>(shared_bytes),
                     std::vector<std::byte>(code.parameter_bytes)};
  if (!is_valid(launch, kernel)) return cudaErrorInvalidConfiguration;
  for (const ptx::Kernel::Parameter& parameter : code.parameters)
    std::memcpy(&launch.parameters[parameter.offset], *arguments++, parameter.bytes);
  if (settings().is_hollow()) {
    if (profile().is_on) profile_launch(kernel, launch);
    return cudaSuccess;
  }
  enqueue(stream, {kernel.name, [&kernel, launch = std::move(launch)]() mutable {
                     let_time_pass(kernel.name);
                     kernel.runner->run(launch);
                     return Progress::kDone;
                   }});
  return cudaSuccess;
}

// What <<< >>> holds, on its way to the launch.
struct LaunchConfiguration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};
thread_local std::vector<LaunchConfiguration> configurations;

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  static auto* const modules = new std::deque<RegisteredModule>;
  return reinterpret_cast<void**>(
      &modules->emplace_back(RegisteredModule{ptx::FatBinary(wrapper)}));
}

void __cudaRegisterFatBinaryEnd(void** /*module*/) {}

void __cudaUnregisterFatBinary(void** /*module*/) {}

// The host cannot reach a module's variables here.
void __cudaRegisterVar(void** /*module*/, ...) {}

void __cudaRegisterFunction(void** module, const char* function, char* /*device_function*/,
                            const char* name, ...) {
  registered_kernels().try_emplace(
      function, RegisteredKernel{reinterpret_cast<RegisteredModule*>(module), name});
  if (keeps_report()) report("kernel", 0, readable(name));
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  const LaunchConfiguration& top = configurations.back();
  std::tie(*grid, *block, *shared_bytes, *stream) =
      std::tie(top.grid, top.block, top.shared_bytes, top.stream);
  configurations.pop_back();
  return cudaSuccess;
}

// CUDA 13 launches through these two, and CUDA 12 through cudaLaunchKernel.
cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return with_context(__func__, [&] {
    return launch_kernel(function, grid, block, arguments, shared_bytes, stream);
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return with_context(__func__, [&] {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
    const int kibibytes = settings().capability == 80 ? 163
                          : settings().capability / 10 == 9 || settings().capability / 10 == 10
                              ? 227
                          : settings().capability > 80 ? 99
                                                       : 64;
    if (value > kibibytes << 10) return cudaErrorInvalidValue;
    registered_kernels().at(function).most_dynamic_shared = value;
    return cudaSuccess;
  });
}
