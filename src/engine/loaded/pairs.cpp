// Two texts as one input.
#include <algorithm>

#include "base/utf8.h"
#include "loaded/loaded_model.h"

namespace clearhead {

void share_room(Encoding& first, Encoding& second, size_t room) {
  Encoding& shorter = first.size() > second.size() ? second : first;
  Encoding& longer = first.size() > second.size() ? first : second;
  shorter.resize(std::min(shorter.size(), room / 2));
  longer.resize(room - shorter.size());
}

Prompt prepare_two_texts(const LoadedModel& model, const std::string& first,
                         const std::string& second, Fit fit) {
  const TextPipeline& pipeline = model.require_tokenizer().pipeline();
  Encoding a = pipeline.encode(first);
  Encoding b = pipeline.encode(second);
  const int room = std::max(fit.limit - pipeline.frame_size(true) - (model.bos ? 1 : 0), 0);
  Prompt prompt{.text = first + "\n" + second};
  if (fit.keep != Fit::Keep::all)
    prompt.dropped = std::max(static_cast<int>(a.size() + b.size()) - room, 0);
  if (prompt.dropped > 0) share_room(a, b, room);

  prompt.tokens = pipeline.frame(a, &b);
  if (model.bos && (prompt.tokens.empty() || prompt.tokens[0].id != *model.bos)) {
    prompt.tokens.insert(prompt.tokens.begin(), {.id = *model.bos, .text = -1});
  }
  for (EncodedToken& token : prompt.tokens) {
    prompt.ids.push_back(token.id);
    if (model.spec().token_types > 0)
      prompt.types.push_back(token.type < model.spec().token_types ? token.type : 0);
    if (token.text != 1) continue;
    const size_t shift = first.size() + 1;  // Words are looked for in the two texts joined.
    token.bytes = ByteRange::of(token.bytes.begin + shift, token.bytes.end + shift);
  }
  return prompt;
}

}  // namespace clearhead
