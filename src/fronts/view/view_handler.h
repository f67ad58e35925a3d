#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "view/examples.h"
#include "view/stepwise_run.h"
#include "view/token_trace.h"

namespace clearhead::viewer {

/// Answers the page's questions, and keeps the latest runs for those that follow.
class ViewHandler {
 public:
  /// Called during a question's runs. It may throw, to cancel them.
  using Heartbeat = std::function<void()>;

  ViewHandler(std::optional<Model> model, const std::optional<Input>& text, ViewOptions options);

  [[nodiscard]] const Model* model() const { return model_ ? &*model_ : nullptr; }
  [[nodiscard]] const ViewOptions& options() const { return options_; }

  /// The model, and the state in which the page opens.
  void introduce(Answer& out);
  /// A question that names no text is about the opening one.
  std::string answer(std::string_view name, const Json& question, Packing packing,
                     const Heartbeat& heartbeat = {});
  std::shared_ptr<const PatternRun> pattern_run(const Json& question,
                                                const std::function<void(double)>& admit = {},
                                                const Heartbeat& heartbeat = {});
  /// The token that the page opens on, among `count` of that kind.
  int opening_query(AttentionKind kind, int count);

 private:
  void write_answer(Answer& out, std::string_view name, const Json& question,
                    const Heartbeat& heartbeat);
  void write_about_run(Answer& out, std::string_view name, const Json& question,
                       const Heartbeat& heartbeat);
  void write_about_generation(Answer& out, std::string_view name, const Json& question,
                              const Heartbeat& heartbeat);
  void write_opening(Answer& out);
  const TokenTrace& trace(const std::shared_ptr<const PatternRun>& pattern_run, AttentionKind kind,
                          int position, const Heartbeat& heartbeat);
  /// The head and the link that are most worth a look.
  const std::pair<AttentionKind, HeadLink>& opening_link();
  [[nodiscard]] const Model& require_model() const;
  [[nodiscard]] const ViewRequest& opening_request() const;

  std::optional<Model> model_;
  ViewOptions options_;
  std::optional<Examples> examples_;
  std::optional<ViewRequest> view_request_;
  bool is_example_;
  std::optional<std::pair<AttentionKind, HeadLink>> link_;

  std::mutex patterns_mutex_;
  std::shared_ptr<const PatternRun> pattern_run_;
  // Other runs take turns, which bounds memory. Reading a run's patterns never waits for them.
  std::mutex runs_mutex_;
  std::weak_ptr<const PatternRun> traced_run_;
  std::optional<TokenTrace> trace_;
  std::optional<StepwiseRun> stepwise_run_;
};

}  // namespace clearhead::viewer
