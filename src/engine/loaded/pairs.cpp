// Two texts as one input.
#include <algorithm>

#include "base/utf8.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

/// Cuts a pair to `room` tokens as `tokenizers` does: the shorter text stays whole if it can, and
/// else each gets half. `lead` is how many more tokens the first has than it shows, less the same
/// for the second.
void share_room(Encoding& first, Encoding& second, size_t room, bool keep_end, double lead) {
  const auto cut = [&](Encoding& tokens, size_t size) {
    const auto excess = static_cast<std::ptrdiff_t>(tokens.size() - std::min(tokens.size(), size));
    const auto begin = keep_end ? tokens.begin() : tokens.end() - excess;
    tokens.erase(begin, begin + excess);
  };
  const bool first_is_longer = static_cast<double>(first.size()) + lead > second.size();
  Encoding& shorter = first_is_longer ? second : first;
  cut(shorter, room / 2);
  cut(first_is_longer ? first : second, room - shorter.size());
}

}  // namespace

Prompt frame_pair(const LoadedModel& model, const Encoding& first, const Encoding& second) {
  Prompt prompt{.tokens = model.require_tokenizer().pipeline().frame(first, &second)};
  if (model.bos && (prompt.tokens.empty() || prompt.tokens[0].id != *model.bos)) {
    prompt.tokens.insert(prompt.tokens.begin(), {.id = *model.bos, .text = -1});
  }
  for (const EncodedToken& token : prompt.tokens) {
    prompt.ids.push_back(token.id);
    if (model.spec().token_types > 0)
      prompt.types.push_back(token.type < model.spec().token_types ? token.type : 0);
  }
  return prompt;
}

Prompt prepare_two_texts(const LoadedModel& model, const std::string& whole_first,
                         const std::string& whole_second, Fit fit) {
  const TextPipeline& pipeline = model.require_tokenizer().pipeline();
  fit.counts = true;  // The longer text gets the odd token.
  const auto [first, first_left_out] = model.excerpt(pipeline, whole_first, fit);
  const auto [second, second_left_out] = model.excerpt(pipeline, whole_second, fit);
  Encoding a = pipeline.encode(first, model.heartbeat);
  Encoding b = pipeline.encode(second, model.heartbeat);
  const int room = std::max(fit.limit - pipeline.frame_size(true) - (model.bos ? 1 : 0), 0);
  int dropped = 0;
  if (const int excess = static_cast<int>(a.size() + b.size()) - room; fit.cuts() && excess > 0) {
    dropped = count_dropped(excess, first_left_out + second_left_out);
    share_room(a, b, room, model.keeps_end(fit), first_left_out - second_left_out);
  }

  Prompt prompt = frame_pair(model, a, b);
  prompt.text = first + "\n" + second;
  prompt.dropped = dropped;
  for (EncodedToken& token : prompt.tokens) {
    if (token.text != 1) continue;
    const size_t shift = first.size() + 1;  // Words are looked for in the two texts joined.
    token.bytes = ByteRange::of(token.bytes.begin + shift, token.bytes.end + shift);
  }
  return prompt;
}

}  // namespace clearhead
