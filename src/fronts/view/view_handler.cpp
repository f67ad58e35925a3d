#include "view/view_handler.h"

#include <algorithm>

#include "base/error.h"
#include "inspect/leading_link.h"
#include "view/experiments.h"
#include "view/model_facts.h"
#include "view/next_token.h"

namespace clearhead::viewer {
namespace {

bool names_a_link(const ViewOptions& options) {
  return !options.token.empty() || options.position || !options.to.empty();
}

}  // namespace

ViewHandler::ViewHandler(std::optional<Model> model, const std::optional<Input>& text,
                         ViewOptions options)
    : model_(std::move(model)), options_(std::move(options)), is_example_(!text) {
  if (options_.word.empty() != options_.sentences.empty())
    fail(ErrorKind::invalid_argument, "the corkboard needs both a word and its sentences");
  if (!options_.corrupt && (options_.answer || options_.foil))
    fail(ErrorKind::invalid_argument, "an answer or a foil needs a corrupt text to patch into");
  if (options_.corrupt && options_.corrupt->text() == nullptr && text && text->second() != nullptr)
    fail(ErrorKind::invalid_argument, "`pair` follows the corrupt text too, so that cannot be ids");
  if (!model_) return;
  const LoadedModel& engine = loaded(*model_);
  Examples& examples = examples_.emplace(engine);
  view_request_ = ViewRequest::from(engine.spec(), text.value_or(examples.text), options_);
  if (view_request_->truncate) view_request_->text = shorten_for_page(engine, view_request_->text);
  view_request_->truncate =
      view_request_->truncate ||
      (is_example_ && engine.prepare(examples.text, {}).size() > engine.spec().context);
  if (!options_.word.empty()) {
    examples.word = options_.word;
    examples.sentences = options_.sentences;
  }
  if (options_.corrupt) {
    examples.clean = view_request_->text;
    examples.corrupt = *options_.corrupt;
  }
}

const Model& ViewHandler::require_model() const {
  if (model_) return *model_;
  fail(ErrorKind::invalid_argument, "this view needs a model, and none is loaded");
}

const ViewRequest& ViewHandler::opening_request() const {
  (void)require_model();
  return *view_request_;
}

const std::pair<AttentionKind, HeadLink>& ViewHandler::opening_link() {
  if (link_) return *link_;
  const Model& model = require_model();
  const Spec& spec = loaded(model).spec();
  const ViewRequest& view_request = opening_request();
  AttendOptions request{options_.token,          options_.position, options_.to,
                        options_.layers,         options_.heads,    false,
                        view_request.truncate,   options_.kind,     view_request.target,
                        view_request.edits(spec)};
  if (spec.encoder && !request.kind) request.kind = AttentionKind::cross;
  if (is_example_ && !names_a_link(options_) && !view_request.truncate) {
    request.token = examples_->token;
    request.to = examples_->to;
  }
  const Attention attention = model.attend(view_request.text, request);
  const Focus& focus = attention.focus.front();
  const int last = focus.positions.back();
  const HeadLink usual =
      focus.heads.empty() ? HeadLink{attention.layers.front(), attention.heads.front(), 0, last, 0}
                          : focus.heads.front();
  return link_.emplace(attention.kind, leading_link(attention, focus).value_or(usual));
}

int ViewHandler::opening_query(AttentionKind kind, int count) {
  const auto& [opening_kind, link] = opening_link();
  const bool same_tokens =
      (kind == AttentionKind::encoder) == (opening_kind == AttentionKind::encoder);
  return same_tokens ? link.query : count - 1;
}

void ViewHandler::introduce(Answer& out) {
  if (!model_) return;
  out.field("name", shareable_name(model_->origin()));
  out.field("dtype", model_->runtime().dtype);
  describe_model(out, *model_);
  out.key("opening").open('{');
  write_opening(out);
  out.close('}');
}

void ViewHandler::write_opening(Answer& out) {
  const auto& [kind, link] = opening_link();
  const ViewRequest& view_request = opening_request();
  // Whoever has asked for nothing yet starts with the picture of the whole model.
  out.field("view", is_example_ && !names_a_link(options_) ? "model" : "attention");
  std::vector<std::string> given;
  if (!is_example_) given = {"view", "text"};
  if (!options_.word.empty()) given.insert(given.end(), {"word", "sentences"});
  out.field("given", given);
  out.field("kind", name_of(kind));
  out.field("layer", link.layer);
  out.field("head", link.head);
  out.field("query", link.query);
  out.field("key", link.key);
  write_input(out, "text", view_request.text);
  out.field("pair", second_of(view_request.text));
  write_input(out, "target", view_request.target);
  out.field("edited", !view_request.other_edits.empty());
  out.key("off").objects(view_request.off, [&](const Head& head) {
    out.field("kind", name_of(head.kind));
    out.field("layer", head.layer);
    out.field("head", head.head);
  });
  out.field("word", examples_->word);
  out.field("sentences", examples_->sentences);
  write_input(out, "first", examples_->first);
  write_input(out, "second", examples_->second);
  write_input(out, "clean", examples_->clean);
  write_input(out, "corrupt", examples_->corrupt);
  out.field("shared", second_of(examples_->clean));
  write_input(out, "answer", options_.answer);
  write_input(out, "foil", options_.foil);
}

std::shared_ptr<const PatternRun> ViewHandler::pattern_run(const Json& question,
                                                           const std::function<void(double)>& admit,
                                                           const Heartbeat& heartbeat) {
  const Model model = require_model().with_heartbeat(heartbeat);
  ViewRequest view_request = opening_request().changed_by(loaded(model).spec(), question);
  const std::scoped_lock lock(patterns_mutex_);
  if (!pattern_run_ || !pattern_run_->view_request().same_as(view_request)) {
    pattern_run_.reset();  // Patterns are large, so the old ones go first.
    pattern_run_ =
        std::make_shared<const PatternRun>(model, std::move(view_request), options_, admit);
  }
  return pattern_run_;
}

const TokenTrace& ViewHandler::trace(const std::shared_ptr<const PatternRun>& pattern_run,
                                     AttentionKind kind, int position, const Heartbeat& heartbeat) {
  if (trace_ && traced_run_.lock() == pattern_run && trace_->follows(kind, position))
    return *trace_;
  traced_run_ = pattern_run;
  return trace_.emplace(require_model(), *pattern_run, kind, position, heartbeat);
}

std::string ViewHandler::answer(std::string_view name, const Json& question, Packing packing,
                                const Heartbeat& heartbeat) {
  std::string text;
  Answer out(text, packing);
  write_answer(out, name, question, heartbeat);
  out.finish();
  return text;
}

void ViewHandler::write_answer(Answer& out, std::string_view name, const Json& question,
                               const Heartbeat& heartbeat) {
  if (name == "example") return write_blend_example(out);
  if (name == "blend") return write_blend(out, question);
  if (name == "positions") return write_position_patterns(out, model_ ? &*model_ : nullptr);
  if (name == "next" || name == "triangle")
    return write_about_generation(out, name, question, heartbeat);
  if (name != "corkboard" && name != "order" && name != "patch")
    return write_about_run(out, name, question, heartbeat);

  const std::scoped_lock lock(runs_mutex_);
  const Model model = require_model().with_heartbeat(heartbeat);
  if (name == "corkboard") return write_corkboard(out, model, question);
  if (name == "order") return write_word_order(out, model, question);
  // Edits belong to the user's text, and not to the example.
  const Spec& spec = loaded(model).spec();
  write_patch(out, model, question, options_.corrupt ? view_request_->edits(spec) : Edits{});
}

void ViewHandler::write_about_generation(Answer& out, std::string_view name, const Json& question,
                                         const Heartbeat& heartbeat) {
  const Model model = require_model().with_heartbeat(heartbeat);
  const LoadedModel& engine = loaded(model);
  ViewRequest view_request = opening_request().changed_by(engine.spec(), question);
  const std::scoped_lock lock(runs_mutex_);
  if (!stepwise_run_ || !stepwise_run_->view_request.same_as(view_request))
    stepwise_run_.emplace(engine, std::move(view_request));
  stepwise_run_->steps.set_generated(engine, question["generated"].as_ints());
  if (name == "next") return write_next_token(out, engine, stepwise_run_->steps, question);
  write_generated_pattern(out, engine.spec(), stepwise_run_->steps, question);
}

void ViewHandler::write_about_run(Answer& out, std::string_view name, const Json& question,
                                  const Heartbeat& heartbeat) {
  const Model model = require_model().with_heartbeat(heartbeat);
  const Spec& spec = loaded(model).spec();
  const std::shared_ptr<const PatternRun> found = pattern_run(question, {}, heartbeat);
  const auto kind = [&] { return read_kind(spec, question["kind"]); };
  const auto patterns = [&]() -> const Patterns& { return found->patterns(kind()); };
  const auto layer = [&] {
    return question["layer"].as_int(0, stack_of(spec, kind()).depth() - 1);
  };
  const auto head = [&] {
    return question["head"].as_int(0, stack_of(spec, kind()).shape.heads - 1);
  };
  const auto query = [&] { return question["query"].as_int(0, patterns().queries() - 1); };

  if (name == "study") return describe_patterns(out, found->patterns(), found->run());
  if (name == "pattern")
    return found->of_head(model, kind(), layer(), head()).write_head(out, layer(), head());
  if (name == "overview") {
    out.field("sampled", !found->is_whole());
    return patterns().write_overview(out);
  }
  if (name == "rows") return found->of_query(model, kind(), query()).write_rows(out, query());

  const std::scoped_lock lock(runs_mutex_);
  if (name == "outcome") return write_outcome(out, model, *found);
  if (name == "lens") return write_lens(out, model, *found, question["page"].as_int());
  if (name == "attribution") return write_attribution(out, model, *found, question);
  if (name == "head")
    return trace(found, kind(), query(), heartbeat).write_head(out, layer(), head());
  if (name == "block") return trace(found, kind(), query(), heartbeat).write_block(out, layer());
  if (name == "stack") return trace(found, kind(), query(), heartbeat).write_stack(out);
  fail(ErrorKind::invalid_argument, "the viewer has no question named {}", quote(name));
}

}  // namespace clearhead::viewer
