#include "view/viewer_service.h"

#include "base/error.h"
#include "base/string_util.h"
#include "formats/json.h"
#include "view/page.h"

namespace clearhead::viewer {
namespace {

constexpr std::string_view kQuestions = "/page/";

}  // namespace

ViewerService::ViewerService(const Viewer& viewer)
    : viewer_(viewer), page_(assemble_page(fmt::format(R"({{"about":{}}})", viewer.about()))) {}

std::optional<http::Refusal> ViewerService::screen(const http::Request& request) const {
  if (std::optional<http::Refusal> refusal = http::refuse_foreign(request)) return refusal;
  if (request.path == "/") {
    if (request.method == "GET" || request.method == "HEAD") return std::nullopt;
    return http::Refusal{405, "the page takes GET"};
  }
  if (!request.path.starts_with(kQuestions)) return http::Refusal{404, "the viewer is at /"};
  if (request.method != "POST") return http::Refusal{405, "a question takes POST"};
  // No browser sends this type to another site without asking that site first.
  if (!ascii_lower(request.header("content-type")).starts_with("application/json"))
    return http::Refusal{415, "a question must be application/json"};
  return std::nullopt;
}

http::Response ViewerService::respond(const http::Request& request) const {
  if (request.path == "/")
    return {200, "text/html; charset=utf-8", page_, {{"X-Frame-Options", "DENY"}}};
  return {200, "application/json",
          viewer_.answer(std::string_view(request.path).substr(kQuestions.size()), request.body,
                         request.heartbeat)};
}

http::Response ViewerService::refuse(const http::Request& /*request*/,
                                     const http::Refusal& refusal) const {
  return {refusal.status, "application/json",
          fmt::format(R"({{"error":{}}})", json_string(refusal.reason))};
}

}  // namespace clearhead::viewer
