#include "view/view_request.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"

namespace clearhead::viewer {
namespace {

bool same_input(const Input& a, const Input& b) {
  if (a.text() != nullptr) {
    return b.text() != nullptr && *a.text() == *b.text() && second_of(a) == second_of(b);
  }
  return b.ids() != nullptr && *a.ids() == *b.ids();
}

/// The heads that an edit switches off, if that is all it does.
std::vector<Head> heads_zeroed_by(const Spec& spec, const Edit& edit) {
  const bool zeroes = edit.kind == Edit::Kind::replace && edit.value.size() == 1 &&
                      edit.value.data()[0] == 0 && edit.hook.where.positions.empty() &&
                      edit.hook.where.indices.empty() && !edit.hook.where.range;
  std::vector<Head> heads;
  for (const AttentionKind kind : kinds_of(spec)) {
    const StackSpec& stack = stack_of(spec, kind);
    for (int layer = 0; zeroes && layer < stack.depth(); ++layer) {
      if (attention_point(spec, kind, layer, Site::z).name() != edit.hook.name) continue;
      for (const int head : edit.hook.where.heads) {
        check_index(head, stack.shape.heads, "head");
        heads.push_back({kind, layer, head});
      }
    }
  }
  return heads;
}

}  // namespace

std::string shareable_name(const Origin& origin) {
  const std::filesystem::path path(origin.model);
  std::error_code ignored;
  if (path.is_relative() && !is_directory(path, ignored)) return origin.model;
  return (absolute(path) / "").lexically_normal().parent_path().filename().string();
}

const char* name_of(AttentionKind kind) {
  return std::array{"encoder", "decoder", "cross"}[static_cast<size_t>(kind)];
}

std::vector<AttentionKind> kinds_of(const Spec& spec) {
  if (spec.encoder) return {AttentionKind::encoder, AttentionKind::decoder, AttentionKind::cross};
  return {spec.stack.causal ? AttentionKind::decoder : AttentionKind::encoder};
}

AttentionKind read_kind(const Spec& spec, const Json& name) {
  for (const AttentionKind kind : kinds_of(spec)) {
    if (name.as_string() == name_of(kind)) return kind;
  }
  name.reject("this model has no such attention", ErrorKind::invalid_argument);
}

const StackSpec& stack_of(const Spec& spec, AttentionKind kind) {
  return kind == AttentionKind::encoder ? spec.reader() : spec.stack;
}

HookPoint attention_point(const Spec& spec, AttentionKind kind, int layer, Site site) {
  const Module module = kind == AttentionKind::cross ? Module::cross_attn : Module::attn;
  return {layer, module, site, stack_of(spec, kind).side};
}

std::string second_of(const Input& input) {
  return input.second() != nullptr ? *input.second() : "";
}

std::optional<Input> read_input(const Json& given) {
  if (given.is_array()) return Input(given.as_ints());
  if (!given.present() || given.as_string().empty()) return std::nullopt;
  return Input(given.as_string());
}

void write_input(Answer& out, std::string_view name, const std::optional<Input>& input) {
  if (!input) return out.field(name, "");
  input->text() != nullptr ? out.field(name, *input->text()) : out.field(name, *input->ids());
}

Input shorten_for_page(const LoadedModel& model, const Input& input) {
  if (input.text() == nullptr) return input;
  const auto shorten = [&](const std::string& text) {
    Excerpt part = model.excerpt(model.require_tokenizer().pipeline(), text,
                                 model.fit(true, Fit::Keep::start));
    if (part.text.size() < text.size()) {
      model.warn(fmt::format("the page holds only {} of the text's {}, as the rest would be cut",
                             format_bytes(static_cast<double>(part.text.size())),
                             format_bytes(static_cast<double>(text.size()))));
    }
    return std::move(part.text);
  };
  std::string first = shorten(*input.text());
  if (input.second() == nullptr) return first;
  return Input::pair(std::move(first), shorten(*input.second()));
}

void require_length(const LoadedModel& model, const Input& input, int limit,
                    std::string_view what) {
  const bool empty = input.text() != nullptr && input.text()->empty();
  const int count = empty && !model.bos ? 0 : model.prepare(input, {}).size();
  if (count == 0) fail(ErrorKind::invalid_argument, "{} is empty; type a few words", what);
  const int context = model.spec().context;
  if (count <= std::min(limit, context)) return;
  fail(ErrorKind::too_large, "{} has {} tokens, but {} at most {}; shorten it", what, count,
       limit < context ? "this view takes" : "the model reads", std::min(limit, context));
}

ViewRequest ViewRequest::from(const Spec& spec, Input text, const ViewOptions& options) {
  ViewRequest view_request{std::move(text), options.target, options.truncate};
  for (const Edit& edit : options.edits) {
    // Heads go off before the other edits run, so only those at the start can be taken out.
    const std::vector<Head> heads =
        view_request.other_edits.empty() ? heads_zeroed_by(spec, edit) : std::vector<Head>{};
    if (heads.empty()) view_request.other_edits.push_back(edit);
    view_request.off.insert(view_request.off.end(), heads.begin(), heads.end());
  }
  return view_request;
}

ViewRequest ViewRequest::changed_by(const Spec& spec, const Json& question) const {
  if (!question["text"].present()) return *this;
  ViewRequest changed{read_input(question["text"]).value_or(""),
                      read_input(question["target"]),
                      truncate,
                      {},
                      other_edits};
  if (const std::string pair = question["pair"].string_or(""); !pair.empty()) {
    changed.text = Input::pair(question["text"].as_string(), pair);
  }
  for (const Json& head : question["off"].items()) {
    const AttentionKind kind = read_kind(spec, head["kind"]);
    const StackSpec& stack = stack_of(spec, kind);
    const Head named{kind, head["layer"].as_int(0, stack.depth() - 1),
                     head["head"].as_int(0, stack.shape.heads - 1)};
    if (std::ranges::count(changed.off, named) == 0) changed.off.push_back(named);
  }
  return changed;
}

bool ViewRequest::same_as(const ViewRequest& other) const {
  return off == other.off && same_input(text, other.text) &&
         same_input(target.value_or(""), other.target.value_or(""));
}

Edits ViewRequest::edits(const Spec& spec) const {
  Edits all;
  for (const Head& head : off) {
    all.push_back(
        zero(attention_point(spec, head.kind, head.layer, Site::z).name(), {.heads = {head.head}}));
  }
  all.insert(all.end(), other_edits.begin(), other_edits.end());
  return all;
}

}  // namespace clearhead::viewer
