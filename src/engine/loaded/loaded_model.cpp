// How an Input becomes ids, and ids become labels.
#include "loaded/loaded_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/input_error.h"
#include "base/string_util.h"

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

void blame_input(size_t index, size_t count, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::not_found) throw;
    throw InputError(index, count == 1 ? "" : fmt::format("text {}: ", index), error);
  }
}

const Embedder& LoadedModel::require_embedder() const {
  const Embedder& found = embedder.require();
  if (found.is_first_use() && !found.recipe().doubt.empty()) warn(found.recipe().doubt);
  return found;
}

int LoadedModel::decoder_start() const {
  const char* key = "decoder_start_token_id";
  return generation_config[key]
      .otherwise(config[key])
      .otherwise(config["bos_token_id"])
      .otherwise(config["pad_token_id"])
      .as_int(0, spec().vocab - 1);
}

Prompt LoadedModel::prepare_target(const std::optional<Input>& target, bool closed) const {
  Prompt prompt{.ids = {decoder_start()}};
  if (target && target->text() != nullptr) {
    const TextPipeline& pipeline = require_tokenizer().target();
    prompt.text = *target->text();
    prompt.tokens = pipeline.frame(pipeline.encode(prompt.text));
    if (!closed && !prompt.tokens.empty() && prompt.tokens.back().text < 0)
      prompt.tokens.pop_back();
    prompt.tokens.insert(prompt.tokens.begin(), {.id = prompt.ids[0], .text = -1});
    prompt.ids = ids_of(prompt.tokens);
    return prompt;
  }
  if (target) {
    const std::vector<int>& ids = *target->ids();
    if (!ids.empty() && ids[0] == prompt.ids[0]) prompt.ids.clear();
    prompt.ids.insert(prompt.ids.end(), ids.begin(), ids.end());
  } else if (const Json forced = generation_config["forced_bos_token_id"]; forced.present()) {
    prompt.ids.push_back(forced.as_int());
  }
  if (const auto* reader = tokenizer.get()) prompt.tokens = reader->spell(prompt.ids, prompt.text);
  return prompt;
}

Prompt LoadedModel::prepare(const Input& input, Fit fit) const {
  if (input.second() != nullptr)
    return prepare_two_texts(*this, *input.text(), *input.second(), fit);
  Prompt prompt;
  if (const std::string* text = input.text()) {
    const LoadedTokenizer& reader = require_tokenizer();
    Encoding plain = reader.pipeline().encode(*text);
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
  if (const auto* reader = tokenizer.get()) prompt.tokens = reader->spell(prompt.ids, prompt.text);
  return prompt;
}

int LoadedModel::output_id(const Input& input, std::string_view role) const {
  const std::vector<std::string>& names = spec().head.labels;
  if (const std::vector<int>* ids = input.ids()) {
    if (ids->size() != 1)
      fail(ErrorKind::invalid_argument, "the {} must be one token, but has {} ids", role,
           ids->size());
    names.empty() ? transformer.check_ids(*ids)
                  : check_index(ids->front(), static_cast<int>(names.size()), "label");
    return ids->front();
  }
  const std::string& text = *input.text();
  if (!names.empty()) {
    if (const auto found = std::ranges::find(names, text); found != names.end())
      return static_cast<int>(found - names.begin());
    fail(ErrorKind::invalid_argument, "the {} is {}, but the labels are {}", role, quote(text),
         join(names, ", "));
  }
  const TextPipeline& pipeline = require_tokenizer().target();
  const std::vector<int> ids = ids_of(pipeline.encode(text));
  if (ids.size() == 1) return output_id(ids, role);
  if (ids.empty()) fail(ErrorKind::invalid_argument, "the {} is empty", role);
  std::vector<std::string> pieces =
      labels({ids.begin(), ids.begin() + std::min<std::ptrdiff_t>(std::ssize(ids), 8)});
  for (std::string& piece : pieces) piece = quote(piece);
  if (pieces.size() < ids.size()) pieces.emplace_back("…");
  const bool needs_space = pipeline.encode(" " + text).size() == 1;
  fail(ErrorKind::invalid_argument, "the {} {} is {} tokens ({}), but must be one; try {}", role,
       quote(text), ids.size(), join(pieces, ", "), needs_space ? quote(" " + text) : pieces[0]);
}

std::string LoadedModel::label(int id) const {
  const LoadedTokenizer* reader = tokenizer.get();
  return reader != nullptr ? reader->pipeline().label(id) : fmt::format("<{}>", id);
}

std::vector<std::string> LoadedModel::labels(const std::vector<int>& ids) const {
  std::vector<std::string> texts(ids.size());
  std::ranges::transform(ids, texts.begin(), [this](int id) { return label(id); });
  return texts;
}

}  // namespace clearhead
