// A process may die at any point in here. What it leaves is then whole, or is cleared away when the
// same work is done again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace clearhead {

/// The names of the models that have a folder in the cache, in order.
std::vector<std::string> cached_repositories();

/// One repository's folder in the Hugging Face cache, laid out as Python's client expects.
class RepositoryCache {
 public:
  explicit RepositoryCache(const std::string& repository);

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] const std::string& locks() const { return locks_; }
  [[nodiscard]] std::string snapshot(const std::string& commit) const;
  [[nodiscard]] std::string blob(const std::string& etag) const;
  [[nodiscard]] std::string partial(const std::string& etag) const;
  [[nodiscard]] std::string lock(const std::string& etag) const;
  /// Each file counts once, however many links it has.
  [[nodiscard]] uint64_t bytes() const;

  /// The commit that a branch or tag pointed to when it was last fetched.
  [[nodiscard]] std::optional<std::string> read_ref(const std::string& revision) const;
  void write_ref(const std::string& revision, const std::string& commit) const;
  /// Of a branch, a tag or a commit.
  [[nodiscard]] bool has_revision(const std::string& revision) const;

  /// The commit of the pull request that holds this commit's weights as safetensors.
  [[nodiscard]] std::optional<std::string> read_conversion(const std::string& commit) const;
  void write_conversion(const std::string& commit, const std::string& converted) const;

  /// Whether the Hub has led from that short name to this repository.
  [[nodiscard]] bool has_alias(const std::string& name) const;
  void add_alias(const std::string& name) const;

  /// From the Hub's own 404, or from the listing that Python keeps of a whole download.
  [[nodiscard]] bool known_absent(const std::string& commit, const std::string& file) const;
  void mark_absent(const std::string& commit, const std::string& file) const;
  /// A mirror's 404 may be a passing fault, so it counts only while the mirror cannot be asked.
  [[nodiscard]] bool seemed_absent(const std::string& commit, const std::string& file) const;
  void set_seemed_absent(const std::string& commit, const std::string& file, bool absent) const;

  /// Makes a finished blob appear in a snapshot.
  void publish(const std::string& commit, const std::string& file, const std::string& etag) const;
  /// Removes the partial downloads that no process is working on.
  void remove_abandoned() const;

 private:
  [[nodiscard]] std::string absence_note(const std::string& commit, const std::string& file) const;

  std::string folder_;
  std::string locks_;
};

}  // namespace clearhead
