// How an answer or a foil becomes one id.
#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

constexpr size_t kMostBytes = 1024;  // No token is longer.

/// The end of the text that the token after `row` goes on from. Empty if that token opens a text.
std::string text_before(const TextPipeline& pipeline, const Prompt& prompt, int row) {
  size_t end = 0;
  for (int i = 0; i <= row && i < std::ssize(prompt.tokens); ++i) {
    const EncodedToken& token = prompt.tokens[i];
    if (token.text >= 0 && (end > 0 || !pipeline.is_special(token.id))) end = token.bytes.end;
  }
  size_t begin = end - std::min(end, kMostBytes);
  while (begin < end && is_continuation_byte(prompt.text[begin])) ++begin;
  return prompt.text.substr(begin, end - begin);
}

/// The tokens that `text` adds to `before`. Empty if it would merge with the last of those.
std::vector<int> ids_after(const TextPipeline& pipeline, const std::string& before,
                           const std::string& text) {
  const std::vector<int> first = ids_of(pipeline.encode(before));
  const std::vector<int> both = ids_of(pipeline.encode(before + text));
  const auto [own, added] = std::ranges::mismatch(first, both);
  return own == first.end() ? std::vector(added, both.end()) : std::vector<int>{};
}

}  // namespace

std::vector<int> LoadedModel::answer_ids(const std::string& text, const Prompt& prompt,
                                         int row) const {
  const TextPipeline& pipeline = require_tokenizer().target();
  const std::optional<int> unknown = require_tokenizer().special("unk_token");
  const auto is_one = [&](const std::vector<int>& ids) {
    return ids.size() == 1 && ids[0] != unknown;
  };
  const bool follows = spec().head.kind == HeadKind::next_token;
  const std::string before = follows ? text_before(pipeline, prompt, row) : "";
  std::vector<int> ids = ids_after(pipeline, before, text);
  if (is_one(ids)) return ids;
  // The tokenizer would join "walk" and "ing", but the model may still write them apart.
  for (const std::string& piece : {text, replace_all(text, " ", "▁")}) {
    const std::optional<int> id = pipeline.find(piece);
    if (id && pipeline.bytes(*id, false) == text) return {*id};
  }
  std::vector<int> alone = ids_of(pipeline.encode(text));
  return is_one(alone) || ids.empty() ? alone : ids;
}

int LoadedModel::output_id(const Input& input, std::string_view role, const Prompt& prompt,
                           int row) const {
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
  if (text.size() > kMostBytes)
    fail(ErrorKind::invalid_argument, "the {} has {} bytes, but must be one token", role,
         text.size());
  require_utf8(text, fmt::format("the {}", role));
  const std::vector<int> ids = answer_ids(text, prompt, row);
  if (ids.empty()) fail(ErrorKind::invalid_argument, "the {} is empty", role);
  if (ids.size() == 1) {
    if (ids[0] != require_tokenizer().special("unk_token") || trim(text) == label(ids[0]))
      return output_id(ids, role, prompt, row);
    fail(ErrorKind::invalid_argument,
         "the {} {} is not in the vocabulary, and would be read as {}; choose another", role,
         quote(text), label(ids[0]));
  }
  std::vector<std::string> pieces =
      labels({ids.begin(), ids.begin() + std::min<std::ptrdiff_t>(std::ssize(ids), 8)});
  for (std::string& piece : pieces) piece = quote(piece);
  if (pieces.size() < ids.size()) pieces.emplace_back("…");
  const bool needs_space =
      !text.starts_with(' ') && answer_ids(" " + text, prompt, row).size() == 1;
  fail(ErrorKind::invalid_argument, "the {} {} is {} tokens ({}), but must be one; try {}", role,
       quote(text), ids.size(), join(pieces, ", "), needs_space ? quote(" " + text) : pieces[0]);
}

}  // namespace clearhead
