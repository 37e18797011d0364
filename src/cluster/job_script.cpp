#include "cluster/job_script.h"

#include <sstream>

#include "base/checksum.h"
#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "io/names.h"

namespace headroom::cluster {
namespace {

// Slurm expands % in the name of a log, unless the name has a backslash, which it then removes.
std::string as_log_pattern(const std::string& path) {
  const char special = path.find('\\') != std::string::npos ? '\\' : '%';
  std::string pattern;
  for (const char c : path) pattern.append(c == special ? 2 : 1, c);
  return pattern;
}

constexpr std::string_view kSeal = "# Written by headroom submit: ";

std::string sealed(std::string_view script) {
  return fmt::format("{}{}{:016x}\n", script, kSeal, checksum(script));
}

bool is_own(const std::string& script) {
  const size_t seal = script.rfind(kSeal);
  if (seal != std::string::npos) return script == sealed(script.substr(0, seal));
  // Release 0.1.0 wrote no checksum line, so its scripts are recognised by the lines that it added.
  return script.find("\n#SBATCH --ntasks-per-node=") != std::string::npos &&
         script.find("\nHEADROOM=") != std::string::npos &&
         script.find("\nset -- ") != std::string::npos;
}

}  // namespace

std::string script_for(const Job& job, std::string_view script) {
  if (script.starts_with("\xEF\xBB\xBF")) script.remove_prefix(3);
  std::string head;
  std::string body;
  std::istringstream lines{std::string(script)};
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    // sbatch reads requests up to the first command.
    const bool in_head = body.empty() && (trim(line).empty() || trim(line).starts_with('#'));
    (in_head ? head : body) += line + "\n";
  }
  if (!head.starts_with("#!") || body.empty())
    refuse("--script is no batch script. Start from a copy of slurm/train.sbatch.");
  for (const std::string& request : job.requests) head += "#SBATCH " + request + "\n";
  return sealed(fmt::format("{}HEADROOM={}\nset -- {}\n\n{}", head,
                            shell_words({job.program.string()}), shell_words(job.arguments), body));
}

void require_own_script(const Job& job) {
  const fs::path path = script_path(job);
  if (!io::exists(path) || is_own(read_file(path, "the batch script", 16 * kMiB))) return;
  refuse(
      "{}: submit would overwrite this script, which it did not write as it is now. Move it away; "
      "to use it, start from a copy of train.sbatch and give that with --script.",
      path.string());
}

std::vector<std::string> sbatch_command(const Job& job, const std::vector<std::string>& flags) {
  std::vector<std::string> words = {"sbatch", "--job-name=" + job.run.filename().string(),
                                    "--output=" + as_log_pattern(log_path(job).string())};
  words.insert(words.end(), flags.begin(), flags.end());
  words.push_back(script_path(job).string());
  return words;
}

}  // namespace headroom::cluster
