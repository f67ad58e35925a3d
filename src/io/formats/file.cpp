#include "formats/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <utility>

#include "base/error.h"
#include "formats/output.h"

namespace clearhead {
namespace {

template <typename Call>
auto despite_signals(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

bool has_type(const std::string& path, mode_t type) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

}  // namespace

File File::open(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_errno("open", path);
  InputLog::note(path, descriptor);
  return {path, descriptor};
}

File File::standard_input() {
  const int descriptor = dup(STDIN_FILENO);
  if (descriptor < 0) fail_errno("open", "standard input");
  InputLog::note("standard input", descriptor);
  return {"standard input", descriptor};
}

File File::append_to(const std::string& path, const std::string& purpose) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_errno("write", purpose.empty() ? path : purpose);
  return {path, descriptor};
}

File File::temporary(const std::string& folder) {
#ifdef O_TMPFILE
  if (const int unnamed = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
      unnamed >= 0)
    return {"a temporary file in " + folder, unnamed};
#endif
  const std::string name = temporary_name(folder + "/clearhead");
  const int descriptor = ::open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) fail_errno("write in", folder);
  unlink(name.c_str());
  return {"a temporary file in " + folder, descriptor};
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      locked_(other.locked_) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail_errno("read", path_);
  return static_cast<uint64_t>(status.st_size);
}

bool File::has_name() const {
  struct stat own {};
  struct stat named {};
  return fstat(descriptor_, &own) == 0 && stat(path_.c_str(), &named) == 0 &&
         own.st_ino == named.st_ino;
}

void File::read_at(uint64_t offset, void* into, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t got = despite_signals([&] {
      return pread(descriptor_, static_cast<char*>(into) + done, size - done,
                   static_cast<off_t>(offset + done));
    });
    if (got < 0) fail_errno("read", path_);
    if (got == 0) fail(ErrorKind::bad_file, "{} is truncated at byte {}", path_, offset + done);
    done += static_cast<size_t>(got);
  }
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        despite_signals([&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
    if (written < 0) fail_errno("write", path_);
    bytes.remove_prefix(static_cast<size_t>(written));
  }
}

std::optional<double> File::free_bytes() const {
  struct statvfs disk {};
  if (fstatvfs(descriptor_, &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  return static_cast<double>(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) *
         static_cast<double>(disk.f_frsize);
}

void File::truncate(uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_errno("write", path_);
}

void File::sync() {
  if (fsync(descriptor_) != 0) fail_errno("write", path_);
}

bool File::take_lock(bool wait) {
  const auto is_unsupported = [] {
    return errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP || errno == EINVAL;
  };
  int result = despite_signals([&] { return flock(descriptor_, LOCK_EX | (wait ? 0 : LOCK_NB)); });
#ifdef F_OFD_SETLK
  // Some network file systems have only this kind. It too belongs to the open file.
  if (result != 0 && is_unsupported()) {
    struct flock whole {};
    whole.l_type = F_WRLCK;
    result = despite_signals(
        [&] { return fcntl(descriptor_, wait ? F_OFD_SETLKW : F_OFD_SETLK, &whole); });
  }
#endif
  locked_ = result == 0;
  if (locked_ || is_unsupported()) return true;
  if (!wait && (errno == EWOULDBLOCK || errno == EACCES)) return false;
  fail_errno("lock", path_);
}

void File::lock() { take_lock(true); }
bool File::try_lock() { return take_lock(false); }

AtomicFile::AtomicFile(std::string path)
    : draft_name_(temporary_name(path)), draft_(std::move(path), -1) {
  require_plain_file(draft_.path());
#ifdef O_TMPFILE
  // A file with no name leaves nothing behind, even if the process is killed.
  if (is_folder("/proc/self/fd")) {
    const std::string folder = draft_name_.substr(0, draft_name_.rfind('/') + 1) + ".";
    draft_.descriptor_ = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (draft_.descriptor_ >= 0) return;
  }
#endif
  draft_.descriptor_ = ::open(draft_name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (draft_.descriptor_ < 0) fail_errno("write", draft_.path());
  named_ = true;
}

AtomicFile::~AtomicFile() {
  if (named_) unlink(draft_name_.c_str());
}

void AtomicFile::require_room(uint64_t bytes) const {
  const auto needed = static_cast<double>(bytes);
  const double available = draft_.free_bytes().value_or(needed);
  if (needed <= available) return;
  fail(ErrorKind::io, "not enough disk space: {} needs {}, but {} is free", draft_.path(),
       format_bytes(needed), format_bytes(available));
}

void AtomicFile::write_at(uint64_t offset, std::string_view bytes) {
  if (lseek(draft_.descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0)
    fail_errno("write", draft_.path());
  draft_.write(bytes);
}

void AtomicFile::commit() {
  draft_.sync();
  if (!named_) {
    const std::string handle = fmt::format("/proc/self/fd/{}", draft_.descriptor_);
    if (linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft_name_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_errno("write", draft_.path());
    }
    named_ = true;
  }
  rename_file(draft_name_, draft_.path());
  named_ = false;
}

std::string read_file(const std::string& path, uint64_t max_bytes) {
  const File file = File::open(path);
  const uint64_t size = file.size();
  if (size > max_bytes) {
    fail(ErrorKind::bad_file, "{} is {}, over the limit of {} for such a file", path,
         format_bytes(static_cast<double>(size)), format_bytes(static_cast<double>(max_bytes)));
  }
  std::string bytes(size, '\0');
  file.read_at(0, bytes.data(), bytes.size());
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

bool is_file(const std::string& path) { return has_type(path, S_IFREG); }
bool is_folder(const std::string& path) { return has_type(path, S_IFDIR); }

void make_parent_folders(const std::string& path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string folder = path.substr(0, end);
    if (!is_folder(folder) && mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
      fail_errno("create the folder", folder);
    }
  }
}

void rename_file(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_errno("write", to);
}

std::string temporary_name(const std::string& path) {
  return fmt::format("{}.{}-{:08x}.tmp", path, getpid(), std::random_device()());
}

std::optional<std::string> temporary_owner(const std::string& name) {
  const std::filesystem::path inner = std::filesystem::path(name).stem();
  const std::string tag = inner.extension();  // Such as ".1234-0badf00d".
  const size_t dash = tag.find_first_not_of("0123456789", 1);
  const bool is_ours = name.ends_with(".tmp") && dash > 1 && dash < tag.size() &&
                       tag[dash] == '-' && tag.size() == dash + 9;
  return is_ours ? std::optional(inner.stem().string()) : std::nullopt;
}

std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; at != end; at.increment(error))
    entries.push_back(at->path());
  std::ranges::sort(entries);
  return entries;
}

void remove_drafts(const std::string& path) {
  const std::filesystem::path owner = std::filesystem::absolute(path);
  for (const std::filesystem::path& entry : folder_entries(owner.parent_path())) {
    if (temporary_owner(entry.filename()) == owner.filename().string()) unlink(entry.c_str());
  }
}

void require_plain_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) return;
  fail(ErrorKind::io, "cannot write {}: it is not a plain file", path);
}

}  // namespace clearhead
