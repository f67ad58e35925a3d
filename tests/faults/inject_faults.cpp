// Preloaded into the program, this counts the calls that change files. At call number FAULT_AT it
// causes FAULT: "kill", "hangup", or "full", after which the disk stays full.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

std::atomic<long> calls = 0;

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "0";
}

long fault_at() { return std::strtol(setting("FAULT_AT").data(), nullptr, 10); }

/// Counts a call, and says whether the disk is full.
bool reach_call() {
  const long call = ++calls;
  if (call == fault_at() && setting("FAULT") == "kill") (void)std::raise(SIGKILL);
  if (call == fault_at() && setting("FAULT") == "hangup") (void)std::raise(SIGHUP);
  return setting("FAULT") == "full" && call >= fault_at();
}

template <typename Result, typename... Arguments>
Result real(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

template <typename Result, typename... Arguments>
Result needing_room(const char* name, Arguments... arguments) {
  if (!reach_call()) return real<Result>(name, arguments...);
  errno = ENOSPC;
  return -1;
}

template <typename... Arguments>
int needing_none(const char* name, Arguments... arguments) {
  reach_call();
  return real<int>(name, arguments...);
}

[[gnu::destructor]] void report_calls() {
  if (fault_at() == 0) (void)std::fprintf(stderr, "calls: %ld\n", calls.load());
}

}  // namespace

// Under other C++ names, so that they need not match the system headers' declarations.
int on_open(const char* path, int flags, mode_t mode) asm("open");
ssize_t on_write(int file, const void* bytes, size_t size) asm("write");
int on_fsync(int file) asm("fsync");
int on_mkdir(const char* path, mode_t mode) asm("mkdir");
int on_linkat(int a, const char* from, int b, const char* to, int flags) asm("linkat");
int on_symlink(const char* target, const char* path) asm("symlink");
int on_ftruncate(int file, off_t size) asm("ftruncate");
int on_rename(const char* from, const char* to) asm("rename");
int on_unlink(const char* path) asm("unlink");
int on_unlinkat(int folder, const char* path, int flags) asm("unlinkat");
int on_remove(const char* path) asm("remove");

int on_open(const char* path, int flags, mode_t mode) {
  if ((flags & O_ACCMODE) == O_RDONLY) return real<int>("open", path, flags, mode);
  return needing_room<int>("open", path, flags, mode);
}

ssize_t on_write(int file, const void* bytes, size_t size) {
  struct stat status {};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
    return real<ssize_t>("write", file, bytes, size);
  // The last call before the fault writes only half.
  return needing_room<ssize_t>("write", file, bytes,
                               calls + 2 == fault_at() ? (size + 1) / 2 : size);
}

int on_fsync(int file) { return needing_room<int>("fsync", file); }
int on_mkdir(const char* path, mode_t mode) { return needing_room<int>("mkdir", path, mode); }
int on_linkat(int a, const char* from, int b, const char* to, int flags) {
  return needing_room<int>("linkat", a, from, b, to, flags);
}
int on_symlink(const char* target, const char* path) {
  return needing_room<int>("symlink", target, path);
}
int on_ftruncate(int file, off_t size) { return needing_none("ftruncate", file, size); }
int on_rename(const char* from, const char* to) { return needing_none("rename", from, to); }
int on_unlink(const char* path) { return needing_none("unlink", path); }
int on_unlinkat(int folder, const char* path, int flags) {
  return needing_none("unlinkat", folder, path, flags);
}
int on_remove(const char* path) { return needing_none("remove", path); }
