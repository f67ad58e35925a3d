#include "formats/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <thread>

#include "base/error.h"

namespace clearhead {
namespace {

thread_local InputLog* newest_log = nullptr;

std::string name_of_file(const std::string& path) { return std::filesystem::path(path).filename(); }

/// "a/b.npy" gives "a/.b.npy" and the ending.
std::string hidden_beside(const std::string& path, const char* ending) {
  return std::filesystem::path(path).replace_filename("." + name_of_file(path) + ending);
}

std::string drafts_folder(const std::string& first_path) {
  return hidden_beside(first_path, ".new");
}
std::string draft_of(const std::string& first_path, const std::string& path) {
  return drafts_folder(first_path) + "/" + name_of_file(path);
}
std::string mark_of(const std::string& first_path) {
  return drafts_folder(first_path) + "/.complete";
}
bool is_unfinished(const std::string& first_path) { return is_file(mark_of(first_path)); }

}  // namespace

void InputFiles::add(const std::string& name, int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) == 0) names_.try_emplace({status.st_dev, status.st_ino}, name);
}

void InputFiles::protect(const std::string& output) const {
  struct stat status {};
  if (stat(output.c_str(), &status) != 0) return;
  const auto found = names_.find({status.st_dev, status.st_ino});
  if (found == names_.end()) return;
  fail(ErrorKind::invalid_argument, "writing {} would replace the input, {}; choose another name",
       output, found->second);
}

InputLog::InputLog(Outer outer)
    : previous_(std::exchange(newest_log, this)),
      outer_(outer == Outer::included ? previous_ : nullptr) {}

InputLog::~InputLog() { newest_log = previous_; }

void InputLog::note(const std::string& name, int descriptor) {
  for (InputLog* log = newest_log; log != nullptr; log = log->outer_)
    log->files_.add(name, descriptor);
}

void InputLog::protect(const std::string& output) {
  for (const InputLog* log = newest_log; log != nullptr; log = log->outer_)
    log->files_.protect(output);
}

OutputClaim::OutputClaim(const std::string& path, const std::vector<std::string>& beside)
    : paths_(beside), lock_path_(hidden_beside(path, ".lock")) {
  paths_.insert(paths_.begin(), path);
  protect_inputs();
  // The last holder removes the lock's file, perhaps between our opening and our locking it.
  while (!lock_ || !lock_->has_name()) {
    lock_.emplace(File::append_to(lock_path_, path));
    if (lock_->try_lock()) continue;
    fail(ErrorKind::io, "another run is writing to {}; wait for it, or choose another name", path);
  }
  for (const std::string& each : paths_) remove_drafts(each);
}

OutputClaim::~OutputClaim() { unlink(lock_path_.c_str()); }

void OutputClaim::protect_inputs() const {
  for (const std::string& path : paths_) InputLog::protect(path);
}

bool OutputClaim::is_scratch(const std::string& name) {
  return (name.starts_with('.') && name.ends_with(".lock")) || temporary_owner(name).has_value();
}

Replacement::Replacement(std::vector<std::string> paths) : paths_(std::move(paths)) {
  for (const std::string& path : paths_) require_plain_file(path);
  finish(paths_);
  make_parent_folders(mark_of(paths_[0]));
}

Replacement::~Replacement() {
  std::error_code ignored;
  if (!is_unfinished(paths_[0])) std::filesystem::remove_all(drafts_folder(paths_[0]), ignored);
}

std::string Replacement::draft(const std::string& path) const { return draft_of(paths_[0], path); }

void Replacement::commit() {
  for (const std::string& path : paths_) {
    if (is_file(draft(path))) {
      make_parent_folders(path);
    } else if (is_file(path)) {
      write_file(draft(path) + ".removed", "");
    }
  }
  write_file(mark_of(paths_[0]), "");
  finish(paths_);
}

void Replacement::recover(const std::vector<std::string>& paths) {
  // A writer that is alive needs a moment. It keeps its claim, so the lock cannot be waited for.
  for (int tries = 1; is_unfinished(paths[0]); ++tries) {
    try {
      const InputLog not_yet_inputs(InputLog::Outer::hidden);
      const OutputClaim claim(paths[0]);
      return finish(paths);
    } catch (const Error&) {
      if (tries == 100) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

void Replacement::finish(const std::vector<std::string>& paths) {
  if (is_unfinished(paths[0])) {
    // Freeing a large file takes long, so the old ones are held open until all have been replaced.
    const InputLog not_inputs(InputLog::Outer::hidden);
    std::vector<File> old;
    for (const std::string& path : paths) {
      if (is_file(path) && access(path.c_str(), R_OK) == 0) old.push_back(File::open(path));
    }
    const auto draft = [&](const std::string& path) { return draft_of(paths[0], path); };
    // The first file goes first and comes back last, so that no program reads it beside old ones.
    for (const std::string& path : paths) {
      const bool goes =
          is_file(draft(path) + ".removed") || (path == paths[0] && is_file(draft(path)));
      if (goes && unlink(path.c_str()) != 0 && errno != ENOENT) fail_errno("remove", path);
    }
    for (auto path = paths.rbegin(); path != paths.rend(); ++path) {
      if (is_file(draft(*path))) rename_file(draft(*path), *path);
    }
    unlink(mark_of(paths[0]).c_str());
  }
  std::error_code ignored;
  std::filesystem::remove_all(drafts_folder(paths[0]), ignored);
}

}  // namespace clearhead
