#pragma once

#include <optional>
#include <string>

#include "clearhead/tokenizer.hpp"
#include "hub/repository.h"

namespace clearhead {

/// Finds the file or files that a GGUF model's name stands for.
class GgufLocation {
 public:
  GgufLocation(const std::string& name, const LoadOptions& options);

  [[nodiscard]] Origin origin() const { return origin_; }
  [[nodiscard]] int files() const { return files_; }
  /// Downloads that file if need be.
  std::string path(int index);
  void remember();

 private:
  std::optional<Repository> repository_;
  Origin origin_;
  std::string file_;  // One of them: in the repository, or else on disk.
  int files_ = 1;
};

}  // namespace clearhead
