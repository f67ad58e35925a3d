#pragma once

#include <string>

#include "http/http.h"
#include "view/viewer.h"

namespace clearhead::viewer {

/// The live viewer: its page at /, and the page's questions at /page/NAME. Those are private to the
/// page, and may change in any release.
class ViewerService final : public http::Service {
 public:
  explicit ViewerService(const Viewer& viewer);

  [[nodiscard]] std::optional<http::Refusal> screen(const http::Request& request) const override;
  [[nodiscard]] http::Response respond(const http::Request& request) const override;
  [[nodiscard]] http::Response refuse(const http::Request& request,
                                      const http::Refusal& refusal) const override;

 private:
  const Viewer& viewer_;
  std::string page_;
};

}  // namespace clearhead::viewer
