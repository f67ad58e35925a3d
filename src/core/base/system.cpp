#include "base/system.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <set>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

/// The rest of the first line that starts with `prefix`; empty if there is none.
std::string read_line(const std::string& path, std::string_view prefix = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(prefix)) return std::string(trim(line.substr(prefix.size())));
  }
  return "";
}

std::optional<double> read_number(const std::string& path, std::string_view prefix = "",
                                  size_t field = 0) {
  const std::string line = read_line(path, prefix);
  const std::vector<std::string_view> fields = split(line, ' ');
  return field < fields.size() ? parse_number(fields[field]) : std::nullopt;
}

/// This process's cgroup (version 2) and its ancestors; each of them may set a limit.
std::vector<std::string> cgroup_folders() {
  std::vector<std::string> folders = {"/sys/fs/cgroup"};
  const std::string path = read_line("/proc/self/cgroup", "0::");
  for (const std::string_view part : split(path, '/')) {
    if (!part.empty()) folders.push_back(fmt::format("{}/{}", folders.back(), part));
  }
  return folders;
}

// Two hardware threads of one core share its multipliers, so a second adds nothing.
int cores_in_affinity() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    std::set<std::string> cores;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (!CPU_ISSET(cpu, &allowed)) continue;
      const std::string siblings = read_line(
          fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
      cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
    }
    return static_cast<int>(cores.size());
  }
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

int usable_cores() {
  double cores = cores_in_affinity();
  const auto apply = [&](std::optional<double> quota, std::optional<double> period) {
    if (quota && period && *quota > 0) cores = std::min(cores, std::floor(*quota / *period));
  };
  for (const std::string& folder : cgroup_folders()) {
    apply(read_number(folder + "/cpu.max"), read_number(folder + "/cpu.max", "", 1));
  }
  apply(read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"),
        read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  return std::max(1, static_cast<int>(cores));
}

double free_memory() {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (const auto kilobytes = read_number("/proc/meminfo", "MemAvailable:")) {
    bytes = *kilobytes * 1024;
  }
  const auto apply = [&](const std::string& folder, const char* limit_file, const char* used_key) {
    const std::optional<double> limit = read_number(folder + limit_file);
    const double used = read_number(folder + "/memory.stat", used_key).value_or(0);
    if (limit) bytes = std::min(bytes, *limit - used);
  };
  for (const std::string& folder : cgroup_folders()) apply(folder, "/memory.max", "anon ");
  apply("/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "total_rss ");
  return std::max(bytes, 0.0);
}

void require_memory(double bytes, std::string_view what, std::string_view advice) {
  constexpr double kAlwaysFits = 64e6;  // Small requests skip the reads from /proc.
  if (bytes < kAlwaysFits) return;
  const double available = free_memory();
  if (bytes <= available) return;
  fail(ErrorKind::too_large, "{} needs {} of memory, but only {} is free; {}", what,
       format_bytes(bytes), format_bytes(available), advice);
}

}  // namespace clearhead
