// The methods that write text: generate and generate_batch.
#include <algorithm>
#include <deque>
#include <list>

#include "base/error.h"
#include "base/system.h"
#include "generate/chat_format.h"
#include "generate/decode_task.h"
#include "generate/generator.h"
#include "generate/running_batch.h"
#include "loaded/prepared_input.h"
#include "probes/capture.h"

namespace clearhead {
namespace {

/// One input, ready to be continued.
class GenerationSetup {
 public:
  GenerationSetup(const LoadedModel& model, const Input& input, const GenerateOptions& options,
                  std::shared_ptr<const grammar::Grammar> grammar)
      : model_(model), prepared_(model, input, model.fit(options.truncate, Fit::Keep::end)) {
    const bool has_encoder = model.spec().encoder.has_value();
    const int limit = model.spec().context;
    const auto settings_for = [&](int prompt_tokens) {
      return input.is_conversation() ? ChatFormat(model).settings(options, prompt_tokens)
                                     : resolve_settings(model.generation_config, options,
                                                        model.spec().vocab, prompt_tokens);
    };
    model.begin_if_empty(prepared_.prompt);
    if (has_encoder) prepared_.prompt.ids.resize(1);  // A forced first token counts as generated.
    if (options.truncate && prepared_.prompt.size() >= limit) {
      // A prompt that has to be cut anyway gives up to half the context to the new tokens.
      const int room = std::min(settings_for(limit + prepared_.dropped()).max_tokens, limit / 2);
      prepared_.prompt = model.prepare(input, {Fit::Keep::end, limit - room});
    }

    job = {prepared_.prompt.ids, settings_for(prepared_.prompt.size()), nullptr, options.on_text,
           has_encoder};
    if (model.tokenizer.get() != nullptr || !options.stop.empty())
      job.tokenizer = &model.require_tokenizer().target();
    job.settings.slide = options.slide;
    constrain(job.settings, model, std::move(grammar));
    check(options, has_encoder);
    model.check(job.prompt);
    most_ = prepared_.lengths();
    most_.tokens += std::max(std::min(job.settings.max_tokens, limit - most_.tokens) - 1, 0);
    if (!options.keep.empty()) refuse_second_reading();
    const Extent extent(prepared_.lengths(), most_);
    model.add_edits(prepared_.probes, options.edits, extent);
    const std::vector<Region> regions =
        resolve_regions(model.spec(), options.keep, extent, prepared_.probes.features());
    require_memory(2 * sizeof(float) * count_floats(regions), "what is kept",
                   "keep less, or lower max_tokens");
    for (const Region& region : regions) prepared_.probes.add(captures_.emplace_back(region));
    job.probes = prepared_.probes;
    job.drafting = &model.drafting;
    job.source_ids = prepared_.source.ids;
  }

  GenerationJob job;

  [[nodiscard]] std::span<const int> source() const { return prepared_.source.ids; }
  Generation run_alone(const Transformer& model) {
    Context context(model.backend());
    job.source = prepared_.begin(context, 1).source;
    KvCache cache = model.make_cache(Retain::window);
    Generation result = generate_tokens(model, job, cache);
    return finish(std::move(result), cache.length());
  }

  /// `read` is how many tokens went through the model.
  [[nodiscard]] Generation finish(Generation result, int read) const {
    for (const Capture& capture : captures_)
      result.kept[capture.point().name()] = capture.trimmed({read, most_.source});
    if (!source().empty()) result.prompt_tokens = prepared_.source.size();
    result.tokens = model_.labels(result.ids);
    result.dropped = prepared_.dropped();
    return result;
  }

 private:
  /// It would overwrite what was kept with values that chose no token.
  void refuse_second_reading() const {
    const RotarySpec* rotary = model_.spec().stack.rotary_by_length();
    if (rotary == nullptr || rotary->dynamic_factor != 0 ||
        rotary->is_long(prepared_.prompt.size()) == rotary->is_long(most_.tokens)) {
      return;
    }
    fail(ErrorKind::unsupported,
         "this model reads its text again on passing {} tokens, so `keep` cannot span that; lower "
         "`max_tokens`, or generate first and then run the whole text",
         rotary->short_length);
  }

  void check(const GenerateOptions& options, bool has_encoder) const {
    if (!options.keep.empty() && job.settings.beams.count > 1) {
      fail(ErrorKind::invalid_argument,
           "a beam search runs many texts, so it cannot keep hook points; set beams to 1");
    }
    if (options.slide &&
        (!options.keep.empty() || std::ranges::any_of(options.edits, depends_on_position) ||
         job.settings.beams.count > 1 || has_encoder)) {
      fail(ErrorKind::invalid_argument,
           "sliding needs a decoder, and goes with neither beams, `keep`, nor edits that depend on "
           "position");
    }
  }

  const LoadedModel& model_;
  PreparedInput prepared_;
  Lengths most_;
  std::deque<Capture> captures_;
};

}  // namespace

Generation Model::generate(const Input& input, const GenerateOptions& options) const {
  impl_->require_head(HeadNeed::to_generate());
  return GenerationSetup(*impl_, input, options, compile_json_schema(options))
      .run_alone(impl_->transformer);
}

std::vector<Generation> Model::generate_batch(const std::vector<Input>& inputs,
                                              const GenerateOptions& options) const {
  constexpr size_t kMostAtOnce = 32;
  constexpr size_t kCacheBytes = size_t{1} << 30;
  impl_->require_head(HeadNeed::to_generate());
  if (options.on_text) fail(ErrorKind::invalid_argument, "only one text at a time can be streamed");
  const auto grammar = compile_json_schema(options);
  std::deque<GenerationSetup> setups;
  for (size_t i = 0; i < inputs.size(); ++i)
    blame_input(i, inputs.size(),
                [&] { setups.emplace_back(*impl_, inputs[i], options, grammar); });

  struct Running {
    size_t index;
    std::unique_ptr<DecodeTask> task;
    RunningBatch::Slot* slot;
  };
  std::vector<Generation> results(inputs.size());
  std::list<Running> running;
  RunningBatch batch(impl_->transformer, kCacheBytes);
  for (size_t next = 0; next < inputs.size() || !running.empty();) {
    for (; next < inputs.size() && running.size() < kMostAtOnce; ++next) {
      GenerationSetup& setup = setups[next];
      if (setup.job.settings.beams.count == 1 &&
          !Continuation(impl_->spec(), setup.job).finished()) {
        auto task =
            std::make_unique<DecodeTask>(*impl_, setup.job, setup.source(), DecodeTask::Scoring());
        if (batch.has_room_for(*task)) {
          RunningBatch::Slot* slot = &batch.add(*task);
          running.push_back({next, std::move(task), slot});
          continue;
        }
        if (!running.empty()) break;
      }
      results[next] = setup.run_alone(impl_->transformer);
    }
    batch.step();
    running.remove_if([&](const Running& each) {
      if (each.slot->error) std::rethrow_exception(each.slot->error);
      const std::optional<Report> report = each.task->report();
      if (!report || !report->last) return false;
      results[each.index] =
          setups[each.index].finish(each.task->result(), each.slot->cache.length());
      batch.remove(*each.slot);
      return true;
    });
  }
  return results;
}

}  // namespace clearhead
