#pragma once

#include <optional>
#include <string>

#include "clearhead/view.hpp"
#include "cli/flags.h"
#include "formats/output.h"

namespace clearhead::cli {

/// Saving a page of the viewer.
class PageFlags {
 public:
  void declare(Flags& flags, const std::string& help, bool with_limit = true);
  [[nodiscard]] bool wanted() const { return path_.has_value(); }
  /// Call it before loading a model, so that a path that cannot be written costs no work.
  void prepare(ViewOptions& options);
  void prepare();
  void save(const std::string& page);

 private:
  std::optional<std::string> path_;
  std::optional<double> max_mb_;
  std::optional<OutputClaim> claim_;
  std::optional<AtomicFile> file_;
};

}  // namespace clearhead::cli
