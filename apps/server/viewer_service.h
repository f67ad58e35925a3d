#pragma once

#include <string>

#include "server/http.h"
#include "view/viewer.h"

namespace clearhead::server {

/// The live viewer: its page at /, and the page's questions at /page/NAME. Those are private to the
/// page, and may change in any release.
class ViewerService final : public Service {
 public:
  explicit ViewerService(const viewer::Viewer& viewer)
      : viewer_(viewer), page_(viewer.live_page()) {}

  [[nodiscard]] std::optional<Refusal> screen(const Request& request) const override;
  [[nodiscard]] Response respond(const Request& request) const override;
  [[nodiscard]] Response refuse(const Request& request, const Refusal& refusal) const override;

 private:
  const viewer::Viewer& viewer_;
  std::string page_;
};

}  // namespace clearhead::server
