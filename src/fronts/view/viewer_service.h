#pragma once

#include <string>

#include "http/http.h"
#include "view/model_choices.h"
#include "view/training_view.h"

namespace clearhead::viewer {

/// The live viewer: its page at /, and the page's questions at /page/NAME, with the model's
/// number in X-Model. Those are private to the page, and may change in any release.
class ViewerService final : public http::Service {
 public:
  explicit ViewerService(const ModelChoices& models);

  [[nodiscard]] std::optional<http::Refusal> screen(const http::Request& request) const override;
  [[nodiscard]] http::Response respond(const http::Request& request) const override;
  [[nodiscard]] http::Response refuse(const http::Request& request,
                                      const http::Refusal& refusal) const override;

 private:
  const ModelChoices& models_;
  std::string page_;
};

/// The same for the page of a training run.
class TrainingService final : public http::Service {
 public:
  explicit TrainingService(const TrainingView& view) : view_(view), page_(view.page(true)) {}

  [[nodiscard]] std::optional<http::Refusal> screen(const http::Request& request) const override;
  [[nodiscard]] http::Response respond(const http::Request& request) const override;
  [[nodiscard]] http::Response refuse(const http::Request& request,
                                      const http::Refusal& refusal) const override;

 private:
  const TrainingView& view_;
  std::string page_;
};

}  // namespace clearhead::viewer
