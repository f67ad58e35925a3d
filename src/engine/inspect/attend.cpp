#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "generate/generator.h"
#include "inspect/attention_survey.h"
#include "loaded/prepared_input.h"
#include "text/words.h"

namespace clearhead {
namespace {

/// The chosen layers or heads, in order and each once; all of them if none was chosen.
std::vector<int> choose(std::vector<int> chosen, int count, const char* noun) {
  for (const int index : chosen) check_index(index, count, noun);
  if (chosen.empty()) {
    chosen.resize(count);
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  std::ranges::sort(chosen);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  return chosen;
}

std::vector<std::vector<int>> locate(const LoadedModel& impl, const Prompt& prompt,
                                     const std::string& word) {
  if (word.empty()) return {};
  (void)impl.require_tokenizer();
  return find_word(prompt.text, prompt.tokens, word);
}

std::vector<Focus> choose_queries(const LoadedModel& impl, const Prompt& prompt,
                                  const AttendOptions& options) {
  std::vector<Focus> focus;
  if (options.position) {
    if (!options.token.empty()) {
      fail(ErrorKind::invalid_argument, "choose a token or a position, not both");
    }
    focus.push_back({{resolve_position(*options.position, prompt.size())}});
  }
  for (const std::vector<int>& positions : locate(impl, prompt, options.token)) {
    // Two occurrences can lie in one token, as in "!!".
    if (focus.empty() || focus.back().positions.back() < positions.front()) {
      focus.push_back({positions});
    }
  }
  return focus;
}

AttentionKind choose_kind(const LoadedModel& impl, const AttendOptions& options) {
  if (impl.spec().encoder)
    return options.kind.value_or(options.target ? AttentionKind::cross : AttentionKind::encoder);
  const AttentionKind own =
      impl.spec().stack.causal ? AttentionKind::decoder : AttentionKind::encoder;
  if (options.kind.value_or(own) == own) return own;
  fail(
      ErrorKind::invalid_argument,
      "{} has only {} attention; an encoder-decoder such as google-t5/t5-small has all three kinds",
      impl.info.origin.model, impl.info.config.kind);
}

std::vector<int> special_positions(const LoadedModel& impl, const Prompt& prompt) {
  std::vector<int> positions;
  const LoadedTokenizer* tokenizer = impl.tokenizer.get();
  if (tokenizer == nullptr) return positions;
  for (const EncodedToken& added : tokenizer->pipeline().frame({})) {
    for (int i = 0; i < prompt.size(); ++i) {
      if (prompt.ids[i] == added.id && std::ranges::count(positions, i) == 0)
        positions.push_back(i);
    }
  }
  return positions;
}

}  // namespace

Attention Model::attend(const Input& input, const AttendOptions& options) const {
  const Transformer& model = impl_->transformer;
  const AttentionKind kind = choose_kind(*impl_, options);
  const bool has_encoder = model.spec().encoder.has_value();
  const StackSpec& stack =
      kind == AttentionKind::encoder ? model.spec().reader() : model.spec().stack;
  Attention result{.kind = kind,
                   .layers = choose(options.layers, stack.depth(), "layer"),
                   .heads = choose(options.heads, stack.shape.heads, "head")};

  const bool needs_target = stack.side == Side::decoder && !options.target;
  PreparedInput prepared(
      *impl_, input, impl_->fit(options.truncate, Fit::Keep::start),
      needs_target ? own_target(*this, input, options.truncate, options.edits) : options.target);
  const Prompt& queries = stack.side == Side::encoder ? prepared.source : prepared.prompt;
  const Prompt& keys =
      has_encoder && kind != AttentionKind::decoder ? prepared.source : prepared.prompt;
  model.check(queries.ids);
  result.ids = queries.ids;
  result.tokens = impl_->labels(queries.ids);
  result.key_ids = keys.ids;
  result.key_tokens = impl_->labels(keys.ids);
  result.sinks = kind == AttentionKind::decoder ? std::vector{0} : special_positions(*impl_, keys);
  result.focus = choose_queries(*impl_, queries, options);
  result.dropped = prepared.dropped();
  for (const std::vector<int>& positions : locate(*impl_, keys, options.to)) {
    for (const int position : positions) {
      if (result.targets.empty() || result.targets.back() < position)
        result.targets.push_back(position);
    }
  }

  AttentionSurvey survey(result, stack.side, options.weights);
  prepared.edit(options.edits);
  for (Probe* probe : survey.probes()) prepared.probes.add(*probe);
  Context context(model.backend());
  const Sequence sequence = prepared.begin(context, 0);
  if (stack.side != Side::encoder)
    model.run(context, {&sequence, 1}, [](const Transformer::Outputs&) {});
  survey.finish();
  return result;
}

}  // namespace clearhead
