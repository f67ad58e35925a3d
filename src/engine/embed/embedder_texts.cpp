#include "embed/embedder_texts.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

std::string choose_prompt(const LoadedModel& impl, const EmbedOptions& options) {
  if (options.prompt && !options.prompt_name.empty())
    fail(ErrorKind::invalid_argument, "give a prompt or a prompt's name, not both");
  if (options.prompt) return *options.prompt;
  const Recipe& recipe = impl.embedder.require().recipe();
  const std::string& name =
      options.prompt_name.empty() ? recipe.default_prompt : options.prompt_name;
  if (name.empty()) return "";
  if (const auto found = recipe.prompts.find(name); found != recipe.prompts.end())
    return found->second;
  std::vector<std::string> names;
  names.reserve(recipe.prompts.size());
  for (const auto& entry : recipe.prompts) names.push_back(entry.first);
  fail(ErrorKind::invalid_argument, "{} has no prompt named {}; {}", impl.info.origin.model,
       quote(name),
       names.empty() ? "give one of your own with `prompt`" : "it has " + join(names, ", "));
}

}  // namespace

EmbedderTexts::EmbedderTexts(const LoadedModel& impl, const std::vector<Input>& inputs,
                             const EmbedOptions& options, int most_tokens)
    : lead(choose_prompt(impl, options)), prompts(inputs.size()), probes(inputs.size()) {
  const Recipe& recipe = impl.embedder.require().recipe();
  limit = std::min(recipe.max_tokens.value_or(impl.spec().context), most_tokens);
  const Fit fit{recipe.max_tokens || options.truncate ? Fit::Keep::start : Fit::Keep::all, limit,
                false};
  const auto prepare = [&](const std::string& text, const std::string* second = nullptr) {
    const auto cased = [&](const std::string& before, const std::string& own) {
      const Fit part{fit.keep, fit.limit, second != nullptr};
      const TextPipeline& pipeline = impl.require_tokenizer().pipeline();
      const std::string all = before + impl.excerpt(pipeline, own, part, recipe.lowercase).text;
      require_utf8(before, "the prompt");
      return recipe.lowercase ? lowercase(all) : all;
    };
    const std::string first = cased(lead, text);
    return impl.prepare(second != nullptr ? Input::pair(first, cased("", *second)) : first, fit);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    blame_input(i, inputs.size(), [&] {
      const std::string* text = inputs[i].text();
      prompts[i] =
          text != nullptr ? prepare(*text, inputs[i].second()) : impl.prepare(inputs[i], fit);
      if (prompts[i].ids.empty()) return;
      impl.transformer.check(prompts[i].ids);
      impl.add_edits(probes[i], options.edits, Lengths{prompts[i].size(), prompts[i].size()});
    });
    cut += prompts[i].dropped > 0 ? 1 : 0;
    batch.push_back({.ids = prompts[i].ids, .probes = probes[i], .types = prompts[i].types});
  }
  if (lead.empty() || std::ranges::none_of(inputs, &Input::text)) return;
  const Prompt alone = prepare("");
  lead_tokens = alone.size() - (!alone.tokens.empty() && alone.tokens.back().text < 0 ? 1 : 0);
}

}  // namespace clearhead
