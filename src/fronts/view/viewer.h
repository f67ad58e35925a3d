#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "clearhead/model.hpp"

namespace clearhead::viewer {

/// The engine's half of the viewer. The page asks it questions by name, each a JSON object: a live
/// page over HTTP, and a saved one beforehand. Threads may share it.
class Viewer {
 public:
  /// With no text it opens on an example. With no model it has only the views that need none.
  Viewer(std::optional<Model> model, const std::optional<Input>& text, ViewOptions options);
  ~Viewer();

  /// JSON that tells a live page about the model, and the state to open in.
  [[nodiscard]] std::string about() const;
  /// A page with its answers inside.
  [[nodiscard]] std::string saved_page() const;
  /// JSON for a live page. If the question cannot be answered, its `error` says why. `heartbeat`
  /// may throw, to cancel the work.
  [[nodiscard]] std::string answer(std::string_view name, std::string_view question,
                                   const std::function<void()>& heartbeat) const;

 private:
  std::unique_ptr<class ViewHandler> handler_;
};

}  // namespace clearhead::viewer
