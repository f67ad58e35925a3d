#include "serve/text_call.h"

#include "base/error.h"
#include "embed/finishers.h"
#include "loaded/prepared_input.h"
#include "serve/fault.h"
#include "serve/fields.h"

namespace clearhead::serve {
namespace {

constexpr std::string_view kAdvice =
    R"(; "truncate": true cuts it, as does a server started with --truncate)";

/// An encoder-decoder reads these texts with its encoder alone.
void require_reached(const Spec& spec, HookPoint point, const std::string& param) {
  if (point.side != spec.reader().side)
    throw Fault(400, fmt::format("{}: this route never reaches {}", param, point.name()), param);
}

Lengths lengths_of(const std::vector<int>& ids) {
  return {static_cast<int>(ids.size()), static_cast<int>(ids.size())};
}

}  // namespace

TextCall::Text::Text(TextCall& call, Tokens given, EncodeTask::Finish finish)
    : tokens(std::move(given)),
      inspection(call.model(), call.wanted_, lengths_of(tokens.ids), call.allowance_),
      task(call.model(), {.ids = tokens.ids, .probes = inspection.probes(), .types = tokens.types},
           std::move(finish), tokens.source) {}

TextCall::TextCall(Engine& engine, const Json& body, Allowance& allowance, bool truncates)
    : engine_(engine),
      allowance_(allowance),
      wanted_(engine.model.spec(), body, allowance),
      truncate_(body["truncate"].bool_or(truncates || engine.settings.truncate)) {
  const Spec& spec = model().spec();
  for (const auto& kept : wanted_.keep) require_reached(spec, kept.point, "keep");
  for (const Edit& edit : wanted_.edits) {
    for (const HookPoint point : match_hook_points(spec, edit.hook.name))
      require_reached(spec, point, "edits");
  }
}

std::string TextCall::readable(const std::string& param, const std::string& text, int limit) const {
  if (!truncate_) require_bytes(param, text.size(), limit, kAdvice);
  const bool lower_case =
      model().embedder.get() != nullptr && model().embedder.get()->recipe().lowercase;
  const TextPipeline& pipeline = model().require_tokenizer().pipeline();
  return model().excerpt(pipeline, text, {Fit::Keep::start, limit, false}, lower_case).text;
}

void TextCall::require_fit(const std::string& param, size_t tokens, int limit) const {
  if (!truncate_ || tokens == 0) require_length(param, tokens, limit, kAdvice);
}

void TextCall::add(const std::string& param, Tokens tokens, EncodeTask::Finish finish) {
  constexpr double kBytesPerText = 2048;
  blame(param, [&] { model().check(tokens.ids); });
  allowance_.spend(kBytesPerText + 2 * sizeof(int) * static_cast<double>(tokens.ids.size()), param);
  texts_.emplace_back(*this, std::move(tokens), std::move(finish));
}

void TextCall::add_classified(const std::string& param, const Input& input, int limit,
                              Distribution& out) {
  if (model().spec().encoder && !(wanted_.keep.empty() && wanted_.edits.empty()))
    throw Fault(400, "an encoder-decoder's labels go with neither keep nor edits here", "keep");
  blame(param, [&] {
    PreparedInput prepared(model(), input, {Fit::Keep::start, limit});
    require_fit(param, prepared.text().size() + prepared.dropped(), limit);
    allowance_.spend(static_cast<double>(sizeof(float) * model().spec().head.labels.size()), param);
    EncodeTask::Finish finish = finish_classifier(model(), prepared.pooled_from(), out);
    add(param,
        {std::move(prepared.prompt.ids), std::move(prepared.prompt.types),
         std::move(prepared.source.ids)},
        std::move(finish));
  });
}

std::vector<Task*> TextCall::tasks() {
  std::vector<Task*> all;
  for (Text& text : texts_) all.push_back(&text.task);
  return all;
}

void TextCall::write_kept(JsonWriter& json, size_t text) const {
  texts_[text].inspection.write(json, model(), texts_[text].tokens.ids);
}

size_t TextCall::count_tokens() const {
  size_t tokens = 0;
  for (const Text& text : texts_) tokens += text.tokens.ids.size();
  engine_.metrics.count_tokens(tokens, 0);
  return tokens;
}

void TextCall::close(JsonWriter& json) const {
  const size_t tokens = count_tokens();
  json.field("model", engine_.name);
  json.key("usage").open('{');
  json.field("prompt_tokens", tokens);
  json.field("total_tokens", tokens);
  json.close('}');
  json.finish();
}

}  // namespace clearhead::serve
