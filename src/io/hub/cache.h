#pragma once

#include <optional>
#include <string>

namespace clearhead {

/// HF_HOME, or where Python's client puts it by default.
std::string hugging_face_home();

/// One repository's folder in the Hugging Face cache, laid out as Python's client expects.
class RepositoryCache {
 public:
  explicit RepositoryCache(const std::string& repository);

  [[nodiscard]] std::string snapshot(const std::string& commit) const;
  [[nodiscard]] std::string blob(const std::string& etag) const;
  [[nodiscard]] std::string lock(const std::string& etag) const;

  /// The commit that a branch or tag pointed to when it was last fetched.
  [[nodiscard]] std::optional<std::string> read_ref(const std::string& revision) const;
  void write_ref(const std::string& revision, const std::string& commit) const;

  /// Remembering a 404 saves asking again.
  [[nodiscard]] bool known_absent(const std::string& commit, const std::string& file) const;
  void mark_absent(const std::string& commit, const std::string& file) const;

  /// Makes a finished blob appear in a snapshot.
  void publish(const std::string& commit, const std::string& file, const std::string& etag) const;

 private:
  std::string folder_;
  std::string locks_;
};

}  // namespace clearhead
