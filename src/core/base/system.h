#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace clearhead {

/// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

/// The physical cores that this process may use, given its affinity and its cgroup's quota.
int usable_cores();

/// In bytes, within this process's cgroup's limit.
double free_memory();
/// Refuses work that needs more memory than is free: "<what> needs 12 GB, but …; <advice>".
void require_memory(double bytes, std::string_view what, std::string_view advice);

}  // namespace clearhead
