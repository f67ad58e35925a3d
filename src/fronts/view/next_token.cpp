#include "view/next_token.h"

#include <algorithm>
#include <array>

#include "generate/sampler.h"

namespace clearhead::viewer {
namespace {

constexpr int kCandidates = 12;
/// With these, each setting visibly changes the candidates that are listed.
constexpr SamplingSettings kOpeningSettings{.temperature = 0.8, .top_k = 10, .top_p = 0.9};

SamplingSettings read_sampling(const Json& question) {
  const auto number = [&](const char* name, double usual, double most) {
    return std::clamp(question[name].number_or(usual), 0.0, most);
  };
  return {.temperature = number("temperature", kOpeningSettings.temperature, 100),
          .top_k = question["top_k"].int_or(kOpeningSettings.top_k),
          .top_p = number("top_p", kOpeningSettings.top_p, 1),
          .seed = static_cast<uint64_t>(question["seed"].int_or(0))};
}

/// No setting, and then one more at a time, in the order in which the sampler applies them.
std::array<SamplingSettings, 4> stages_of(const SamplingSettings& all) {
  return {{{.temperature = 1},
           {.temperature = all.temperature},
           {.temperature = all.temperature, .top_k = all.top_k},
           all}};
}

void write_stage(Answer& out, std::vector<double> probabilities, const std::vector<int>& listed) {
  out.field("kept", std::ranges::count_if(probabilities, [](double p) { return p > 0; }));
  out.key("probs").list(listed, [&](int id) { out.value(probabilities[id]); });
  for (const int id : listed) probabilities[id] = 0;
  double rest = 0;
  for (const double probability : probabilities) rest += probability;
  out.field("rest", rest);
}

}  // namespace

void write_next_token(Answer& out, const LoadedModel& model, const Stepper& run,
                      const Json& question) {
  const std::vector<int>& ids = run.ids();
  const std::vector<int> end_tokens = model.generation_config["eos_token_id"].as_ints();
  out.field("tokens", model.labels(ids));
  out.field("source_tokens", model.labels(run.source_ids()));
  out.field("prompt", run.prompt_size());
  out.field("limit", run.limit());
  out.field("ended",
            std::ssize(ids) > run.prompt_size() && std::ranges::count(end_tokens, ids.back()) > 0);
  out.field("layers", model.spec().stack.depth());
  out.field("heads", model.spec().stack.shape.heads);

  const SamplingSettings settings = read_sampling(question);
  out.field("temperature", settings.temperature);
  out.field("top_k", settings.top_k);
  out.field("top_p", settings.top_p);
  out.field("sampled", Sampler(settings).pick(run.logits()));

  std::vector<int> listed;
  find_best(run.logits(), kCandidates, listed);
  out.field("vocab", run.logits().size());
  out.key("candidates").objects(listed, [&](int id) {
    out.field("id", id);
    out.field("token", model.label(id));
  });
  out.key("stages").objects(stages_of(settings), [&](const SamplingSettings& stage) {
    write_stage(out, Sampler(stage).probabilities(run.logits()), listed);
  });
}

void write_generated_pattern(Answer& out, const Spec& spec, const Stepper& run,
                             const Json& question) {
  const int layer = question["layer"].as_int(0, spec.stack.depth() - 1);
  const int head = question["head"].as_int(0, spec.stack.shape.heads - 1);
  out.field("layer", layer);
  out.field("head", head);
  out.field("queries", run.ids().size());
  out.numbers("self", run.pattern(AttentionKind::decoder, layer, head));
  if (spec.encoder) out.numbers("cross", run.pattern(AttentionKind::cross, layer, head));
}

}  // namespace clearhead::viewer
