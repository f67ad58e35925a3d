#include <algorithm>
#include <numeric>

#include "api/impl.h"
#include "base/error.h"
#include "inspect/attention_survey.h"
#include "inspect/words.h"

namespace clearhead {
namespace {

/// The chosen layers or heads, in order and each once; all of them if none was chosen.
std::vector<int> choose(std::vector<int> chosen, int count, const char* noun) {
  for (const int index : chosen) {
    if (index >= 0 && index < count) continue;
    fail(ErrorKind::invalid_argument, "there is no {0} {1}; this model's {0}s are 0 to {2}", noun,
         index, count - 1);
  }
  if (chosen.empty()) {
    chosen.resize(count);
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  std::ranges::sort(chosen);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  return chosen;
}

std::vector<std::vector<int>> locate(const Model::Impl& impl, const Prompt& prompt,
                                     const std::string& word) {
  if (word.empty()) return {};
  (void)impl.require_tokenizer();
  return find_word(prompt.text, prompt.tokens, word);
}

std::vector<Focus> choose_queries(const Model::Impl& impl, const Prompt& prompt,
                                  const AttendOptions& options) {
  std::vector<Focus> focus;
  if (options.position) {
    if (!options.token.empty()) {
      fail(ErrorKind::invalid_argument, "choose a token or a position, not both");
    }
    const int count = static_cast<int>(prompt.ids.size());
    const int position = *options.position;
    if (position < -count || position >= count) {
      fail(ErrorKind::invalid_argument, "there is no position {}; this text's are 0 to {}",
           position, count - 1);
    }
    focus.push_back({{position < 0 ? position + count : position}});
  }
  for (const std::vector<int>& positions : locate(impl, prompt, options.token)) {
    // Two occurrences can lie in one token, as in "!!".
    if (focus.empty() || focus.back().positions.back() < positions.front()) {
      focus.push_back({positions});
    }
  }
  return focus;
}

}  // namespace

Attention Model::attend(const Input& input, const AttendOptions& options) const {
  const Transformer& model = impl_->transformer;
  const StackSpec& stack = model.spec().stack;
  const Prompt prompt = impl_->prepare(input, impl_->fit(options.truncate, Fit::Keep::start));
  model.check(prompt.ids);

  Attention result{.ids = prompt.ids,
                   .tokens = impl_->labels(prompt.ids),
                   .layers = choose(options.layers, stack.depth(), "layer"),
                   .heads = choose(options.heads, stack.shape.heads, "head"),
                   .sinks = {0},
                   .focus = choose_queries(*impl_, prompt, options),
                   .dropped = prompt.dropped};
  for (const std::vector<int>& positions : locate(*impl_, prompt, options.to)) {
    for (const int position : positions) {
      if (result.targets.empty() || result.targets.back() < position) {
        result.targets.push_back(position);
      }
    }
  }

  const int count = static_cast<int>(prompt.ids.size());
  AttentionSurvey survey(result, {count, count, stack.causal, options.weights});
  const Sequence sequence{.ids = prompt.ids, .probes = survey.probes()};
  Context context(model.backend());
  model.run(context, {&sequence, 1}, [](const Transformer::Outputs&) {});
  survey.finish();
  return result;
}

}  // namespace clearhead
