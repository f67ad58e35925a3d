#include <numeric>

#include "base/error.h"
#include "base/system.h"
#include "inspect/direct_shares.h"
#include "loaded/prepared_input.h"

namespace clearhead {
namespace {

std::vector<int> lens_positions(const LoadedModel& impl, const Prompt& prompt,
                                const LensOptions& options) {
  const HeadKind head = impl.spec().head.kind;
  std::vector<int> positions = options.positions;
  if (positions.empty() && head == HeadKind::labels) positions = {0};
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

}  // namespace

Lens Model::lens(const Input& input, const LensOptions& options) const {
  impl_->require_head({HeadKind::next_token, HeadKind::masked_token, HeadKind::labels},
                      "give logits", "openai-community/gpt2");
  if (options.top < 1)
    fail(ErrorKind::invalid_argument, "top is {}, but must be 1 or more", options.top);
  if (options.foil && !options.answer) fail(ErrorKind::invalid_argument, "a foil needs an answer");
  const Transformer& model = impl_->transformer;
  const StackSpec& stack = model.spec().stack;
  const bool splits = options.answer && has_direct_shares(model.spec());

  for (const Edit& edit : options.edits) {
    if (edit.hook.name.ends_with("sae_acts_post")) continue;
    for (const HookPoint point : match_hook_points(model.spec(), edit.hook.name)) {
      if (point.module != Module::ln_final || point.side != stack.side) continue;
      fail(ErrorKind::invalid_argument,
           "the lens applies the final norm afresh, so it cannot take an edit of {}", point.name());
    }
  }

  const PreparedInput prepared(*impl_, input, impl_->fit(options.truncate, Fit::Keep::start),
                               options.target);
  const Where where{.positions = lens_positions(*impl_, prepared.prompt, options)};
  model.check(prepared.prompt.ids);
  const auto id_of = [&](const Input& given, std::string_view role) {
    return impl_->output_id(given, role, prepared.prompt,
                            resolve_position(where.positions[0], prepared.prompt.size()));
  };
  const int answer = options.answer ? id_of(*options.answer, "answer") : -1;
  std::vector<int> foils;
  if (options.foil) foils = {id_of(*options.foil, "foil")};
  std::vector<std::string> streams = {
      HookPoint{0, Module::none, Site::resid_pre, stack.side}.name()};
  for (int layer = 0; layer < stack.depth(); ++layer)
    streams.push_back(HookPoint{layer, Module::none, Site::resid_post, stack.side}.name());
  RunOptions request{.logits = Logits::none,
                     .truncate = options.truncate,
                     .target = options.target,
                     .edits = options.edits};
  if (splits) request.keep = direct_share_hooks(model.spec(), where.positions[0]);
  for (const std::string& name : streams) request.keep.push_back(at(name, where));
  const double guesses = static_cast<double>(streams.size() * where.positions.size()) *
                         std::min(options.top, config().vocab);
  require_memory(sizeof(Candidate) * guesses, "the guesses", "lower top, or choose positions");
  const Run seen = run(input, request);

  Lens result{.ids = seen.ids,
              .tokens = seen.tokens,
              .positions = seen.parts.at(streams[0]).positions,
              .dropped = seen.dropped};
  if (options.answer) result.metric = Array({streams.size()});
  for (size_t layer = 0; layer < streams.size(); ++layer) {
    Array logits = unembed(seen[streams[layer]]);
    result.guesses.push_back(impl_->likeliest(logits, options.top));
    if (options.answer)
      result.metric.data()[layer] =
          logits.data()[answer] - (foils.empty() ? 0 : logits.data()[foils[0]]);
    if (options.on_progress) options.on_progress({"reading layers", layer + 1, streams.size()});
  }
  if (options.answer)
    warn_of_missing_space(*impl_, prepared, result.positions[0], options.answer, options.foil);
  if (splits)
    result.direct = direct_shares(model, LogitSum(model, {&answer, 1}, foils),
                                  result.metric.data()[stack.depth()], seen.kept);
  return result;
}

}  // namespace clearhead
