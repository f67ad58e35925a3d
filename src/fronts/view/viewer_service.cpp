#include "view/viewer_service.h"

#include "base/error.h"
#include "base/string_util.h"
#include "formats/json.h"
#include "view/page.h"

namespace clearhead::viewer {
namespace {

constexpr std::string_view kQuestions = "/page/";

std::string live_page(const ModelChoices& models) {
  std::string data;
  Answer out(data, Packing::exact);
  out.key("about").literal(models.viewer(0)->about());
  out.key("models");
  models.describe(out);
  out.finish();
  return assemble_page(data);
}

std::optional<http::Refusal> screen_for_page(const http::Request& request) {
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

http::Response page_response(const std::string& page) {
  return {200, "text/html; charset=utf-8", page, {{"X-Frame-Options", "DENY"}}};
}

http::Response refusal_response(const http::Refusal& refusal) {
  return {refusal.status, "application/json",
          fmt::format(R"({{"error":{}}})", json_string(refusal.reason))};
}

}  // namespace

ViewerService::ViewerService(const ModelChoices& models)
    : models_(models), page_(live_page(models)) {}

std::optional<http::Refusal> ViewerService::screen(const http::Request& request) const {
  if (std::optional<http::Refusal> refusal = screen_for_page(request)) return refusal;
  if (request.path != "/" && !models_.find(request.header("x-model")))
    return http::Refusal{404, "the viewer does not offer that model; reload the page"};
  return std::nullopt;
}

http::Response ViewerService::respond(const http::Request& request) const {
  if (request.path == "/") return page_response(page_);
  const std::string_view name = std::string_view(request.path).substr(kQuestions.size());
  try {
    const std::shared_ptr<const Viewer> viewer =
        models_.viewer(models_.find(request.header("x-model")).value());
    return {
        200, "application/json",
        name == "about" ? viewer->about() : viewer->answer(name, request.body, request.heartbeat)};
  } catch (const Error& error) {
    const auto flag = [](auto option, auto value) { return std::optional(as_flag(option, value)); };
    return refuse(request, {422, spell_options(error.what(), flag)});
  }
}

http::Response ViewerService::refuse(const http::Request& /*request*/,
                                     const http::Refusal& refusal) const {
  return refusal_response(refusal);
}

std::optional<http::Refusal> TrainingService::screen(const http::Request& request) const {
  return screen_for_page(request);
}

http::Response TrainingService::respond(const http::Request& request) const {
  if (request.path == "/") return page_response(page_);
  try {
    return {200, "application/json",
            view_.figure(Json::parse(request.body, "the question")["after"].as_int(-1), 1)};
  } catch (const Error& error) {
    return refusal_response({422, error.what()});
  }
}

http::Response TrainingService::refuse(const http::Request& /*request*/,
                                       const http::Refusal& refusal) const {
  return refusal_response(refusal);
}

}  // namespace clearhead::viewer
