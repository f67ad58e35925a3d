#include <algorithm>
#include <deque>
#include <random>
#include <set>

#include "base/error.h"
#include "families/blueprint.h"
#include "inspect/head_scores.h"
#include "loaded/prepared_input.h"

namespace clearhead {
namespace {

/// Different ordinary tokens, then the same again, between the special tokens that the model
/// expects.
std::vector<int> repeated_tokens(const LoadedModel& impl, const HeadsOptions& options,
                                 bool causal) {
  const LoadedTokenizer* tokenizer = impl.tokenizer.get();
  std::vector<int> pool;
  for (int id = 0; id < impl.spec().vocab; ++id) {
    if (tokenizer == nullptr ||
        (id < tokenizer->pipeline().size() && !tokenizer->pipeline().is_special(id)))
      pool.push_back(id);
  }
  const int most = std::min((impl.spec().context - 3) / 2, static_cast<int>(pool.size()));
  const int length = options.length.value_or(std::min(50, most));
  if (length < 2 || length > most)
    fail(ErrorKind::invalid_argument, "the length is {}, but must be from 2 to {}", length, most);

  std::mt19937_64 random(options.seed);
  Encoding twice(2 * static_cast<size_t>(length));
  for (int i = 0; i < length; ++i) {
    std::swap(pool[i], pool[i + random() % (pool.size() - i)]);
    twice[i].id = twice[length + i].id = pool[i];
  }
  std::vector<int> ids = ids_of(tokenizer != nullptr ? tokenizer->frame(twice) : twice);
  // Without a first token to park on, the first random one would draw the idle heads.
  const int bos = text_setting(impl.config, "bos_token_id").int_or(-1, -1);
  if (causal && ids[0] == twice[0].id && bos >= 0 && bos < impl.spec().vocab)
    ids.insert(ids.begin(), bos);
  return ids;
}

}  // namespace

HeadScores Model::heads(const HeadsOptions& options) const {
  const Transformer& model = impl_->transformer;
  const StackSpec& stack =
      options.kind == AttentionKind::decoder ? model.spec().stack : model.spec().reader();
  if (options.kind &&
      *options.kind != (stack.causal ? AttentionKind::decoder : AttentionKind::encoder)) {
    fail(ErrorKind::invalid_argument, "head scores are for self-attention, and {} is {} {}",
         origin().model, config().kind == "decoder" ? "a" : "an", config().kind);
  }
  if (options.text && options.length)
    fail(ErrorKind::invalid_argument, "give a text or a length, not both");
  const Input text =
      options.text ? *options.text
                   : repeated_tokens(*impl_, options, stack.side == Side::only && stack.causal);
  PreparedInput prepared(*impl_, text, {},
                         stack.side == Side::decoder ? std::optional(text) : std::nullopt);
  const std::vector<size_t> shape = {static_cast<size_t>(stack.depth()),
                                     static_cast<size_t>(stack.shape.heads)};
  HeadScores scores{(stack.side == Side::encoder ? prepared.source : prepared.prompt).ids,
                    Array(shape), Array(shape), Array(shape)};
  model.check(scores.ids);
  if (std::set(scores.ids.begin(), scores.ids.end()).size() == scores.ids.size()) {
    fail(ErrorKind::invalid_argument,
         "no token of the text comes twice, so no head can find a duplicate; leave the text out to "
         "use random tokens");
  }

  prepared.edit(options.edits);
  std::deque<HeadScorer> scorers;
  for (int layer = 0; layer < stack.depth(); ++layer) {
    prepared.probes.add(
        scorers.emplace_back(HookPoint{layer, Module::attn, Site::pattern, stack.side}, scores));
  }
  Context context(model.backend());
  const Sequence sequence = prepared.begin(context, 0);
  model.run(context, {&sequence, 1}, [](const Transformer::Outputs&) {});
  return scores;
}

}  // namespace clearhead
