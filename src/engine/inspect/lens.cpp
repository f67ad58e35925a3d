#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/system.h"
#include "inspect/direct_shares.h"
#include "loaded/answer_range.h"
#include "loaded/prepared_input.h"

namespace clearhead {
namespace {

std::vector<int> lens_positions(const LoadedModel& impl, const PreparedInput& input,
                                const LensOptions& options) {
  const Prompt& prompt = input.prompt;
  const HeadKind head = impl.spec().head.kind;
  std::vector<int> positions = options.positions;
  if (positions.empty() &&
      (head == HeadKind::labels || (head == HeadKind::token_labels && options.answer)))
    positions = {input.metric_position({})};
  if (positions.empty() && options.answer)
    positions =
        head == HeadKind::masked_token ? impl.masked_positions(prompt, {}) : std::vector{-1};
  if (positions.empty()) {
    positions.resize(prompt.size());
    std::iota(positions.begin(), positions.end(), 0);
  }
  if (options.answer && positions.size() > 1) {
    fail(ErrorKind::invalid_argument,
         "an answer is measured at one position, not {}; choose it with `position`",
         positions.size());
  }
  return positions;
}

/// The residual stream before the first block, and after each.
std::vector<std::string> stream_names(const StackSpec& stack) {
  std::vector<std::string> streams = {
      HookPoint{0, Module::none, Site::resid_pre, stack.side}.name()};
  for (int layer = 0; layer < stack.depth(); ++layer)
    streams.push_back(HookPoint{layer, Module::none, Site::resid_post, stack.side}.name());
  return streams;
}

Lens read_layers(const Model& whole, const Input& input, const LensOptions& options) {
  const LoadedModel& impl = loaded(whole);
  const Transformer& model = impl.transformer;
  const StackSpec& stack = model.spec().stack;
  const bool splits = options.answer && has_direct_shares(model.spec());

  const PreparedInput prepared(impl, input, impl.fit(options.truncate, Fit::Keep::start),
                               options.target);
  const Where where{.positions = lens_positions(impl, prepared, options)};
  model.check(prepared.prompt.ids);
  const auto id_of = [&](const Input& given, std::string_view role) {
    return impl.output_id(given, role, prepared.prompt,
                          resolve_position(where.positions[0], prepared.prompt.size()));
  };
  const int answer = options.answer ? id_of(*options.answer, "answer") : -1;
  std::vector<int> foils;
  if (options.foil) foils = {id_of(*options.foil, "foil")};
  const std::vector<std::string> streams = stream_names(stack);
  RunOptions request{.logits = Logits::none,
                     .truncate = options.truncate,
                     .target = options.target,
                     .edits = options.edits};
  if (splits) request.keep = direct_share_hooks(model.spec(), where.positions[0]);
  for (const std::string& name : streams) request.keep.push_back(at(name, where));
  const double guesses = static_cast<double>(streams.size() * where.positions.size()) *
                         std::min(options.top, whole.config().vocab);
  require_memory(sizeof(Candidate) * guesses, "the guesses", "lower top, or choose positions");
  const Run seen = whole.run(input, request);

  Lens result{.ids = seen.ids,
              .tokens = seen.tokens,
              .positions = seen.parts.at(streams[0]).positions,
              .dropped = seen.dropped};
  if (options.answer) result.metric = Array({streams.size()});
  for (size_t layer = 0; layer < streams.size(); ++layer) {
    Array logits = whole.unembed(seen[streams[layer]]);
    result.guesses.push_back(impl.likeliest(logits, options.top));
    if (options.answer)
      result.metric.data()[layer] =
          logits.data()[answer] - (foils.empty() ? 0 : logits.data()[foils[0]]);
    if (options.on_progress) options.on_progress({"reading layers", layer + 1, streams.size()});
  }
  if (options.answer)
    warn_of_missing_space(impl, prepared, result.positions[0], options.answer, options.foil);
  if (splits)
    result.direct = direct_shares(model, LogitSum(model, {&answer, 1}, foils),
                                  result.metric.data()[stack.depth()], seen.kept);
  return result;
}

/// The tokens at which an answer most likely starts, or ends.
std::vector<Candidate> likeliest_ends(const Run& run, const std::vector<double>& logprobs,
                                      int top) {
  const std::vector<float> scores(logprobs.begin(), logprobs.end());
  std::vector<int> best;
  find_best(scores, top, best);
  std::vector<Candidate> tokens;
  for (const int position : best) {
    if (std::isfinite(scores[position]))
      tokens.push_back({run.ids[position], run.tokens[position], std::exp(scores[position])});
  }
  return tokens;
}

/// A question's guesses are tokens of its context: one list for the answer's start and one for its
/// end, placed where the last layer has them. An `answer` chooses one of the two.
Lens read_span_layers(const Model& model, const Input& input, LensOptions options) {
  const LoadedModel& impl = loaded(model);
  if (options.foil || (!options.answer && !options.positions.empty())) {
    fail(ErrorKind::invalid_argument,
         "for a question, the lens takes no foil, and `position` needs `answer=start` or "
         "`answer=end`");
  }
  const PreparedInput prepared(impl, input, impl.fit(options.truncate, Fit::Keep::start),
                               options.target);
  const AnswerRange range = AnswerRange::of(impl, prepared.prompt);
  std::vector<int> columns = {kSpanStart, kSpanEnd};
  if (options.answer) columns = {impl.output_id(*options.answer, "answer", prepared.prompt, 0)};
  const std::vector<std::string> streams = stream_names(impl.spec().stack);
  const Run seen = model.run(input, {.keep = {streams.begin(), streams.end()},
                                     .truncate = options.truncate,
                                     .edits = options.edits});

  const TokenSpan own = range.rank({seen.logits.data(), seen.logits.size()}).front();
  Lens result{.ids = seen.ids,
              .tokens = seen.tokens,
              .positions = {own.first, own.last},
              .dropped = seen.dropped};
  if (options.answer) {
    if (options.positions.empty()) options.positions = {result.positions[columns[0]]};
    result = read_layers(model, input, options);
    result.guesses.clear();
  }
  for (const std::string& stream : streams) {
    const Array logits = model.unembed(seen[stream]);
    auto& guesses = result.guesses.emplace_back();
    for (const int column : columns)
      guesses.push_back(likeliest_ends(seen, range.logprobs({logits.data(), logits.size()}, column),
                                       options.top));
  }
  return result;
}

}  // namespace

Lens Model::lens(const Input& input, const LensOptions& options) const {
  impl_->require_head(HeadNeed::of_logits("give logits"));
  if (options.top < 1)
    fail(ErrorKind::invalid_argument, "top is {}, but must be 1 or more", options.top);
  if (options.foil && !options.answer) fail(ErrorKind::invalid_argument, "a foil needs an answer");
  const Spec& spec = impl_->spec();
  if (spec.head.pooling == LabelPooling::mean) {
    fail(ErrorKind::unsupported,
         "the lens reads one position, but {} classifies the mean of all its tokens' vectors; use "
         "attribute or patch",
         origin().model);
  }
  for (const Edit& edit : options.edits) {
    if (edit.hook.name.ends_with("sae_acts_post")) continue;
    for (const HookPoint point : match_hook_points(spec, edit.hook.name)) {
      if (point.module != Module::ln_final || point.side != spec.stack.side) continue;
      fail(ErrorKind::invalid_argument,
           "the lens applies the final norm afresh, so it cannot take an edit of {}", point.name());
    }
  }

  return spec.head.kind == HeadKind::span ? read_span_layers(*this, input, options)
                                          : read_layers(*this, input, options);
}

}  // namespace clearhead
