// How an Input becomes ids, and ids become labels.
#include "loaded/loaded_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/input_error.h"
#include "families/blueprint.h"

namespace clearhead {
namespace {

/// Cuts `tokens` so that they fit with `reserved` more, and returns how many went.
template <typename Tokens>
int cut_to_fit(Tokens& tokens, Fit fit, bool keep_end, int reserved) {
  const int excess = static_cast<int>(tokens.size()) - std::max(fit.limit - reserved, 1);
  if (!fit.cuts() || excess <= 0) return 0;
  const auto first = keep_end ? tokens.begin() : tokens.end() - excess;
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
    prompt.text = excerpt(pipeline, *target->text(), {}).text;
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
    Excerpt part = excerpt(reader.pipeline(), *text, fit);
    Encoding plain = reader.pipeline().encode(part.text, heartbeat);
    const int cut =
        cut_to_fit(plain, fit, keeps_end(fit), static_cast<int>(reader.frame({}).size()));
    prompt.dropped = count_dropped(cut, part.tokens_left_out);
    prompt.text = std::move(part.text);
    prompt.tokens = reader.frame(plain);
    prompt.ids = ids_of(prompt.tokens);
    return prompt;
  }
  prompt.ids = *input.ids();
  prompt.from_ids = true;
  const bool add_bos = bos && (prompt.ids.empty() || prompt.ids[0] != *bos);
  prompt.dropped = cut_to_fit(prompt.ids, fit, keeps_end(fit), add_bos ? 1 : 0);
  if (add_bos) prompt.ids.insert(prompt.ids.begin(), *bos);
  if (const auto* reader = tokenizer.get()) prompt.tokens = reader->spell(prompt.ids, prompt.text);
  return prompt;
}

void LoadedModel::begin_if_empty(Prompt& prompt) const {
  if (!prompt.ids.empty() || spec().head.kind != HeadKind::next_token) return;
  const int id = generation_config["bos_token_id"]
                     .otherwise(text_setting(config, "bos_token_id"))
                     .int_or(-1, -1);
  if (id < 0 || id >= spec().vocab) {
    fail(ErrorKind::invalid_argument,
         "the prompt is empty, and {} has no bos_token_id to start from; give a text",
         info.origin.model);
  }
  prompt.ids = {id};
  prompt.tokens = {{.id = id, .text = -1}};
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
