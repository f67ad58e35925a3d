#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "view/examples.h"
#include "view/walk.h"

namespace clearhead::viewer {

/// Answers the page's questions, and keeps the latest runs for those that follow.
class Desk {
 public:
  Desk(std::optional<Model> model, const std::optional<Input>& text, ViewOptions options);

  [[nodiscard]] const Model* model() const { return model_ ? &*model_ : nullptr; }
  [[nodiscard]] const ViewOptions& options() const { return options_; }

  /// The model, and the state in which the page opens.
  void introduce(Answer& out);
  /// A question that names no text is about the opening one.
  std::string answer(std::string_view name, const Json& question, Packing packing);
  std::shared_ptr<const Study> study(const Json& question,
                                     const std::function<void(double)>& admit = {});
  /// The token that the page opens on, among `count` of that kind.
  int opening_query(AttentionKind kind, int count);

 private:
  void write_answer(Answer& out, std::string_view name, const Json& question);
  void write_about_study(Answer& out, std::string_view name, const Json& question);
  void write_opening(Answer& out);
  const Walk& walk(const std::shared_ptr<const Study>& study, AttentionKind kind, int position);
  /// The head and the link that are most worth a look.
  const std::pair<AttentionKind, HeadLink>& opening_link();
  [[nodiscard]] const Model& require_model() const;
  [[nodiscard]] const Subject& opening_subject() const;

  std::optional<Model> model_;
  ViewOptions options_;
  std::optional<Examples> examples_;
  std::optional<Subject> subject_;
  bool is_example_;
  std::optional<std::pair<AttentionKind, HeadLink>> link_;

  std::mutex studying_;
  std::shared_ptr<const Study> study_;
  // Other runs take turns, which bounds memory. Reading a study's patterns never waits for them.
  std::mutex running_;
  std::weak_ptr<const Study> walked_;
  std::optional<Walk> walk_;
};

}  // namespace clearhead::viewer
