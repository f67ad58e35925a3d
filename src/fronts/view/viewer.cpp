#include "view/viewer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "view/experiments.h"
#include "view/page.h"
#include "view/view_handler.h"

namespace clearhead::viewer {
namespace {

constexpr int kSavedLensPages = 4;
constexpr int kSavedGeneratedTokens = 8;

std::string answer_or_error(ViewHandler& handler, std::string_view name, std::string_view question,
                            Packing packing, const ViewHandler::Heartbeat& heartbeat = {}) {
  try {
    return handler.answer(name, Json::parse(question, "the question"), packing, heartbeat);
  } catch (const Error& error) {
    const auto flag = [](auto option, auto value) { return std::optional(as_flag(option, value)); };
    return fmt::format(R"({{"error":{}}})", json_string(spell_options(error.what(), flag)));
  }
}

void require_page_size(double bytes, double max_mb, std::string_view advice) {
  if (!(max_mb > 0)) fail(ErrorKind::invalid_argument, "max_mb must be more than 0");
  if (bytes <= max_mb * 1e6) return;
  fail(ErrorKind::too_large, "the page would take {}, but the limit is {}; {}", format_bytes(bytes),
       format_bytes(max_mb * 1e6), advice);
}

/// Writes a saved page's list of questions, each with its answer.
class Answers {
 public:
  explicit Answers(Answer& out) : out_(out) { out.key("answers").open('['); }

  void add(std::string_view name, std::string_view question, std::string_view answer) {
    out_.open('{');
    out_.field("name", name);
    out_.key("question").literal(question);
    out_.key("answer").literal(answer);
    out_.close('}');
  }
  void compose(std::string_view name, std::string_view question, FunctionRef<void(Answer&)> write) {
    std::string text;
    Answer answer(text, Packing::compact);
    write(answer);
    answer.finish();
    add(name, question, text);
  }
  void add_patterns(const std::map<AttentionKind, Patterns>& all, const Run& run) {
    compose("study", "{}", [&](Answer& out) { describe_patterns(out, all, run); });
    for (const auto& entry : all) {
      entry.second.for_each_head([&](int layer, int head) {
        compose("pattern",
                fmt::format(R"({{"kind":"{}","layer":{},"head":{}}})", name_of(entry.first), layer,
                            head),
                [&](Answer& out) { entry.second.write_head(out, layer, head); });
      });
    }
  }
  void finish() { out_.close(']'); }

 private:
  Answer& out_;
};

/// A few steps of greedy generation, and the opening head's weights after the last of them. Under
/// the causal mask, those hold the earlier steps' weights too.
void save_generation(Answers& answers, ViewHandler& handler, const Spec& spec,
                     const Json& opening) {
  std::vector<int> generated;
  for (int step = 0;; ++step) {
    const std::string question = fmt::format(R"({{"generated":[{}]}})", fmt::join(generated, ","));
    const std::string text = answer_or_error(handler, "next", question, Packing::compact);
    answers.add("next", fmt::format(R"({{"step":{}}})", step), text);
    const Json next = Json::parse(text, "the next token");
    if (next["error"].present()) return;
    const bool full = static_cast<int>(next["tokens"].size()) == next["limit"].as_int();
    if (step == kSavedGeneratedTokens || next["ended"].as_bool() || full) break;
    generated.push_back(next["candidates"].first()["id"].as_int());
  }
  // The opening head may be an encoder's, which may have more layers and heads than its decoder.
  const std::string question =
      fmt::format(R"({{"generated":[{}],"layer":{},"head":{}}})", fmt::join(generated, ","),
                  std::min(opening["layer"].as_int(), spec.stack.depth() - 1),
                  std::min(opening["head"].as_int(), spec.stack.shape.heads - 1));
  answers.add("triangle", "{}", answer_or_error(handler, "triangle", question, Packing::compact));
}

/// Asks all that the views beyond attention will ask. `opening` holds their examples.
void save_other_views(Answers& answers, ViewHandler& handler, const PatternRun& pattern_run,
                      const Json& opening) {
  const auto save = [&](std::string_view name, const std::string& question) {
    answers.add(name, question, answer_or_error(handler, name, question, Packing::compact));
  };
  // An example that does not suit the model leaves a message in its view. The user's own must work.
  const auto save_example = [&](std::string_view name, const std::string& fields, bool is_users) {
    std::string question = "{" + fields;
    for (const char* key :
         {"word", "sentences", "first", "second", "clean", "corrupt", "shared", "answer", "foil"})
      question +=
          fmt::format(R"({}"{}":{})", question.size() > 1 ? "," : "", key, opening[key].dump());
    question += "}";
    answers.add(name, "{" + fields + "}",
                is_users
                    ? handler.answer(name, Json::parse(question, "the options"), Packing::compact)
                    : answer_or_error(handler, name, question, Packing::compact));
  };

  save("outcome", "{}");
  for (const auto& [kind, patterns] : pattern_run.patterns()) {
    const std::string token = fmt::format(R"("kind":"{}","query":{})", name_of(kind),
                                          handler.opening_query(kind, patterns.queries()));
    save("stack", "{" + token + "}");
    std::set<int> layers;
    patterns.for_each_head([&](int layer, int head) {
      if (layers.insert(layer).second)
        save("block", fmt::format(R"({{{},"layer":{}}})", token, layer));
      save("head", fmt::format(R"({{{},"layer":{},"head":{}}})", token, layer, head));
    });
  }
  const int pages = (static_cast<int>(pattern_run.run().ids.size()) + kLensPage - 1) / kLensPage;
  for (int page = 0; page < std::min(pages, kSavedLensPages); ++page)
    save("lens", fmt::format(R"({{"page":{}}})", page));
  // Integrated gradients would take longer than all the rest.
  const Spec& spec = loaded(*handler.model()).spec();
  const int query =
      handler.opening_query(kinds_of(spec).back(), static_cast<int>(pattern_run.run().ids.size()));
  save("attribution", fmt::format(R"({{"method":"gradient","query":{}}})", query));
  if (can_step(spec)) save_generation(answers, handler, spec, opening);
  save_example("corkboard", "", !handler.options().word.empty());
  save_example("order", "", false);
  for (const std::string& site : patch_sites(spec))
    save_example("patch", fmt::format(R"("site":"{}")", site),
                 handler.options().corrupt.has_value());
}

std::string introduction(ViewHandler& handler) {
  std::string text;
  Answer out(text, Packing::exact);
  handler.introduce(out);
  out.finish();
  return text;
}

}  // namespace

Viewer::Viewer(std::optional<Model> model, const std::optional<Input>& text, ViewOptions options)
    : handler_(std::make_unique<ViewHandler>(std::move(model), text, std::move(options))) {}

Viewer::~Viewer() = default;

std::string Viewer::answer(std::string_view name, std::string_view question,
                           const std::function<void()>& heartbeat) const {
  return answer_or_error(*handler_, name, question, Packing::exact, heartbeat);
}

std::string Viewer::about() const { return introduction(*handler_); }

std::string Viewer::saved_page() const {
  const ViewOptions& options = handler_->options();
  const auto admit = [&](double bytes) {
    require_page_size(bytes, options.max_mb,
                      "choose some layers or heads, as in `layer=4,5` `head=0`, shorten the text, "
                      "raise `max_mb`, or use the live `clearhead view`");
  };
  std::shared_ptr<const PatternRun> pattern_run;
  if (handler_->model() != nullptr) {
    pattern_run = handler_->pattern_run(Json::empty("the options"),
                                        [&](double weights) { admit(weights * kCompactBytes); });
  }
  const std::string about = introduction(*handler_);

  std::string data;
  Answer out(data, Packing::compact);
  out.key("about").literal(about);
  Answers answers(out);
  if (pattern_run) answers.add_patterns(pattern_run->patterns(), pattern_run->run());
  if (!options.attention_only) {
    answers.compose("example", "{}", [](Answer& to) { write_blend_example(to); });
    answers.compose("positions", "{}",
                    [&](Answer& to) { write_position_patterns(to, handler_->model()); });
    if (pattern_run)
      save_other_views(answers, *handler_, *pattern_run, Json::parse(about, "the page")["opening"]);
  }
  answers.finish();
  out.finish();
  std::string page = assemble_page(data);
  admit(static_cast<double>(page.size()));
  return page;
}

}  // namespace clearhead::viewer

namespace clearhead {

std::string Model::view(const Input& input, const ViewOptions& options) const {
  return viewer::Viewer(*this, input, options).saved_page();
}

std::string Run::show(double max_mb) const {
  using namespace viewer;
  const std::map<AttentionKind, Patterns> patterns = Patterns::of(*this);
  if (patterns.empty()) {
    fail(
        ErrorKind::invalid_argument,
        R"(this run kept no attention to show; run it with keep="*hook_pattern", or use model.view)");
  }
  double weights = 0;
  for (const auto& entry : patterns) weights += entry.second.count();
  require_page_size(weights * kCompactBytes, max_mb,
                    "keep fewer layers or heads, shorten the text, or raise max_mb");

  std::string data;
  Answer out(data, Packing::compact);
  out.key("about").open('{');
  out.field("name", shareable_name(origin));
  out.field("dtype", dtype);
  out.close('}');
  Answers answers(out);
  answers.add_patterns(patterns, *this);
  answers.finish();
  out.finish();
  return assemble_page(data);
}

}  // namespace clearhead
