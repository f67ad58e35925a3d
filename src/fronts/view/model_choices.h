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
/// names one by an id from the list, so it can make the server read or download nothing else.
class ModelChoices {
 public:
  /// `first` shows the model that `first_info` describes, if any. `named` must be downloaded.
  ModelChoices(std::shared_ptr<const Viewer> first, const std::optional<Info>& first_info,
               const std::vector<std::string>& named, LoadOptions options);

  /// A list of each one's id, name and kind.
  void describe(Answer& out) const;
  /// Its place in the list. An empty id is the first.
  [[nodiscard]] std::optional<size_t> find(const std::string& id) const;
  /// Loads the model if need be.
  [[nodiscard]] std::shared_ptr<const Viewer> viewer(size_t index) const;

 private:
  struct Choice {
    std::string source;  // What `load` takes.
    std::string name;
    std::string kind;

    /// A page may outlive its server, and the next one may have another list.
    [[nodiscard]] std::string id() const {
      return std::to_string(std::hash<std::string>()(name + '\n' + source));
    }
  };

  void add(const std::string& source, const Info& info);
  [[nodiscard]] std::shared_ptr<const Viewer> if_loaded(size_t index) const;

  std::shared_ptr<const Viewer> first_;
  LoadOptions options_;
  std::vector<Choice> choices_;
  mutable std::mutex loading_mutex_;  // One loads at a time, while the others answer.
  mutable std::mutex mutex_;
  mutable std::list<std::pair<size_t, std::shared_ptr<const Viewer>>> loaded_;  // Latest first.
};

}  // namespace clearhead::viewer
