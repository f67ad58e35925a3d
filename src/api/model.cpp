// A model's description, and how an Input becomes ids.
#include <algorithm>

#include "api/impl.h"
#include "base/error.h"

namespace clearhead {
namespace {

/// Cuts `tokens` so that they fit with `reserved` more, and returns how many went.
template <typename Tokens>
int cut_to_fit(Tokens& tokens, Fit fit, int reserved) {
  const int excess = static_cast<int>(tokens.size()) - std::max(fit.limit - reserved, 1);
  if (fit.keep == Fit::Keep::all || excess <= 0) return 0;
  const auto first = fit.keep == Fit::Keep::end ? tokens.begin() : tokens.end() - excess;
  tokens.erase(first, first + excess);
  return excess;
}

}  // namespace

const Tokenizer::Impl& Model::Impl::require_tokenizer() const {
  if (tokenizer_error) {
    fail(tokenizer_error->kind(), "{}; without a tokenizer, only --ids works",
         tokenizer_error->what());
  }
  return *tokenizer;
}

Prompt Model::Impl::prepare(const Input& input, Fit fit) const {
  Prompt prompt;
  if (const std::string* text = input.text()) {
    const Tokenizer::Impl& reader = require_tokenizer();
    Encoding plain = reader.pipeline.encode(*text);
    prompt.dropped = cut_to_fit(plain, fit, static_cast<int>(reader.frame({}).size()));
    prompt.text = *text;
    prompt.tokens = reader.frame(plain);
    prompt.ids = ids_of(prompt.tokens);
    return prompt;
  }
  prompt.ids = *input.ids();
  const bool add_bos = bos && (prompt.ids.empty() || prompt.ids[0] != *bos);
  prompt.dropped = cut_to_fit(prompt.ids, fit, add_bos ? 1 : 0);
  if (add_bos) prompt.ids.insert(prompt.ids.begin(), *bos);
  if (tokenizer) prompt.tokens = tokenizer->spell(prompt.ids, prompt.text);
  return prompt;
}

std::string Model::Impl::label(int id) const {
  return tokenizer ? tokenizer->pipeline.label(id) : fmt::format("<{}>", id);
}

std::vector<std::string> Model::Impl::labels(const std::vector<int>& ids) const {
  std::vector<std::string> texts(ids.size());
  std::ranges::transform(ids, texts.begin(), [this](int id) { return label(id); });
  return texts;
}

const Origin& Model::origin() const { return impl_->info.origin; }
const Config& Model::config() const { return impl_->info.config; }
const Runtime& Model::runtime() const { return impl_->runtime; }

std::vector<std::string> Model::hook_names() const {
  const std::vector<HookPoint> points = hook_points(impl_->transformer.spec());
  std::vector<std::string> names(points.size());
  std::ranges::transform(points, names.begin(), &HookPoint::name);
  return names;
}

Tokenizer Model::tokenizer() const {
  return Tokenizer({impl_->tokenizer, &impl_->require_tokenizer()});
}

std::vector<int> Model::tokenize(std::string_view text) const { return tokenizer().tokenize(text); }

std::string Model::detokenize(const std::vector<int>& ids) const {
  return tokenizer().detokenize(ids);
}

}  // namespace clearhead
