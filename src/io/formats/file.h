#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace clearhead {

/// An open file. Every failure throws, naming the path.
class File {
 public:
  static File open(const std::string& path);
  static File standard_input();
  /// Creates the file if need be; writes go to its end. A failure names `purpose`, if it is given.
  static File append_to(const std::string& path, const std::string& purpose = "");
  /// A new file in that folder which has no name, and so is gone once it is closed.
  static File temporary(const std::string& folder);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] uint64_t size() const;
  /// False once the file has been removed.
  [[nodiscard]] bool has_name() const;

  /// Exactly these bytes. Safe on several threads at once.
  void read_at(uint64_t offset, void* into, size_t size) const;

  void write(std::string_view bytes);
  /// Of the disk that holds it, if that is known.
  [[nodiscard]] std::optional<double> free_bytes() const;
  void truncate(uint64_t size = 0);
  void sync();

  /// Takes an exclusive lock, which lasts until the file is closed. On a file system that has no
  /// locks, both succeed without one.
  void lock();
  /// False if another holds it.
  [[nodiscard]] bool try_lock();
  [[nodiscard]] bool is_locked() const { return locked_; }

 private:
  friend class AtomicFile;
  File(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  bool take_lock(bool wait);

  std::string path_;
  int descriptor_;
  bool locked_ = false;
};

/// A file that appears under its name whole, or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes) { draft_.write(bytes); }
  /// Throws, before any work is spent, if the disk cannot take that much.
  void require_room(uint64_t bytes) const;
  /// Later writes go on from there.
  void write_at(uint64_t offset, std::string_view bytes);
  void commit();

 private:
  std::string draft_name_;
  File draft_;
  bool named_ = false;  // Whether draft_name_ exists.
};

std::string read_file(const std::string& path, uint64_t max_bytes);
void write_file(const std::string& path, std::string_view bytes);

/// These follow symbolic links.
bool is_file(const std::string& path);
bool is_folder(const std::string& path);

void make_parent_folders(const std::string& path);
void rename_file(const std::string& from, const std::string& to);
/// A name beside `path` that no other thread or process will pick.
std::string temporary_name(const std::string& path);
/// The path that such a name was made for, if it is one.
std::optional<std::string> temporary_owner(const std::string& name);
/// What a folder holds, in order. Empty if it cannot be read.
std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder);
/// Removes what was written for `path` under a temporary name.
void remove_drafts(const std::string& path);
/// Throws if something other than a plain file has that name, and so cannot be replaced by one.
void require_plain_file(const std::string& path);

}  // namespace clearhead
