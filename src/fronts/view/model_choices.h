#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "view/answer.h"
#include "view/viewer.h"

namespace clearhead::viewer {

/// The models that a live page may pick: those named at the start, and those in the cache. A page
/// names one by its place in the list, so it can make the server read or download nothing else.
class ModelChoices {
 public:
  /// `first` shows the model that `first_info` describes, if any. `named` must be downloaded.
  ModelChoices(std::shared_ptr<const Viewer> first, const std::optional<Info>& first_info,
               const std::vector<std::string>& named, LoadOptions options);

  /// A list of each one's name and kind.
  void describe(Answer& out) const;
  [[nodiscard]] size_t size() const { return choices_.size(); }
  /// Loads the model if need be.
  [[nodiscard]] std::shared_ptr<const Viewer> viewer(size_t index) const;

 private:
  struct Choice {
    std::string source;  // What `load` takes.
    std::string name;
    std::string kind;
  };

  void add(const std::string& source, const Info& info);

  std::shared_ptr<const Viewer> first_;
  LoadOptions options_;
  std::vector<Choice> choices_;
  mutable std::mutex mutex_;
  mutable std::list<std::pair<size_t, std::shared_ptr<const Viewer>>> loaded_;  // Latest first.
};

}  // namespace clearhead::viewer
