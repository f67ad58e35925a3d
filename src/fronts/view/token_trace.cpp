#include "view/token_trace.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cosine.h"
#include "inspect/position_analysis.h"

namespace clearhead::viewer {
namespace {

constexpr int kFinalGuesses = 8;

double dot_product(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

bool is_shown_outside_attention(HookPoint point) {
  const bool is_norm = point.site == Site::scale || point.site == Site::normalized;
  return point.module == Module::none ? !is_norm : point.site == Site::post;
}

}  // namespace

bool gives_guesses(const Spec& spec) {
  return spec.head.kind != HeadKind::none && spec.head.label_scores == LabelScores::softmax;
}

TokenTrace::TokenTrace(Model model, const PatternRun& pattern_run, AttentionKind kind, int position,
                       const std::function<void()>& heartbeat)
    : model_(std::move(model)),
      spec_(loaded(model_).spec()),
      stack_(stack_of(spec_, kind)),
      kind_(kind),
      position_(position) {
  RunOptions options = pattern_run.run_options(spec_);
  const Where here{.positions = {position}};
  for (const HookPoint point : hook_points(spec_)) {
    if (point.side == stack_.side && is_shown_outside_attention(point))
      options.keep.push_back(at(point.name(), here));
  }
  for (int layer = 0; layer < stack_.depth(); ++layer) {
    const auto name = [&](Site site) { return attention_point(spec_, kind, layer, site).name(); };
    for (const Site site :
         {rotates(layer) ? Site::rot_q : Site::q, Site::attn_scores, Site::pattern, Site::z})
      options.keep.push_back(at(name(site), here));
    for (const Site site : {rotates(layer) ? Site::rot_k : Site::k, Site::v})
      options.keep.emplace_back(name(site));
  }
  run_ = model_.with_heartbeat(heartbeat).run(pattern_run.view_request().text, options);
}

bool TokenTrace::rotates(int layer) const {
  return kind_ != AttentionKind::cross && stack_.layers[layer].attention.rotary;
}

const Array& TokenTrace::inside(int layer, Site site) const {
  return run_[attention_point(spec_, kind_, layer, site).name()];
}

std::span<const float> TokenTrace::along(int layer, Site site, Module module) const {
  const auto found = run_.kept.find(HookPoint{layer, module, site, stack_.side}.name());
  return found == run_.kept.end() ? std::span<const float>() : all_of(found->second);
}

// The heaviest, with the token itself and the two after it, which show what a mask does.
std::vector<int> TokenTrace::choose_keys(std::span<const float> weights) const {
  const auto claim = [&](int key) {
    const bool near = kind_ != AttentionKind::cross && key >= position_ && key <= position_ + 2;
    return near ? INFINITY : std::fmax(weights[key], 0.0F);
  };
  std::vector<int> keys(weights.size());
  std::iota(keys.begin(), keys.end(), 0);
  std::ranges::stable_sort(keys, std::greater(), claim);
  keys.resize(std::min<size_t>(keys.size(), kShownKeys));
  std::ranges::sort(keys);
  return keys;
}

void TokenTrace::write_head(Answer& out, int layer, int head) const {
  const HeadShape shape = stack_.shape;
  const float scale = stack_.layers[layer].attention.scale;
  const float cap = stack_.layers[layer].attention.score_cap;
  const bool biased = kind_ != AttentionKind::cross && spec_.positions.buckets > 0;
  const std::span<const float> query =
      row_of(inside(layer, rotates(layer) ? Site::rot_q : Site::q), head);
  const std::span<const float> scores = row_of(inside(layer, Site::attn_scores), head);
  const std::span<const float> weights = row_of(inside(layer, Site::pattern), head);
  const std::vector<int> shown = choose_keys(weights);

  out.field("scale", scale);
  out.field("rotary", rotates(layer));
  out.field("cap", cap);
  out.field("biased", biased);
  out.numbers("query", query);
  out.key("keys").objects(shown, [&](int key) {
    const size_t row = size_t{1} * key * shape.kv_heads + shape.kv_head_of(head);
    const std::span<const float> vector =
        row_of(inside(layer, rotates(layer) ? Site::rot_k : Site::k), row);
    // The engine may round its keys, so the product is worked back from its score, unless a
    // mask or a cap hides it.
    const float bias =
        biased ? distance_biases(loaded(model_), stack_, {key - position_}).data()[head] : 0;
    const float scaled = scores[key] == kMasked || cap > 0
                             ? static_cast<float>(dot_product(query, vector) * scale)
                             : scores[key] - bias;
    out.field("position", key);
    out.field("dot", scaled / scale);
    out.field("scaled", scaled);
    if (cap > 0)
      out.field("capped",
                scores[key] == kMasked ? cap * std::tanh(scaled / cap) : scores[key] - bias);
    if (biased) out.field("bias", bias);
    out.field("score", scores[key]);  // Null if it is masked.
    out.field("weight", weights[key]);
    out.numbers("key", vector);
    out.numbers("value", row_of(inside(layer, Site::v), row));
  });
  double rest = 0;
  for (int key = 0; key < std::ssize(weights); ++key)
    rest += std::ranges::binary_search(shown, key) ? 0 : weights[key];
  out.field("rest", static_cast<float>(rest));
  out.numbers("blend", row_of(inside(layer, Site::z), head));
}

void TokenTrace::write_block(Answer& out, int layer) const {
  const bool cross = kind_ == AttentionKind::cross;
  out.numbers("joined", all_of(inside(layer, Site::z)));
  out.numbers("input", along(layer, cross ? Site::resid_mid : Site::resid_pre));
  out.numbers("written", along(layer, cross ? Site::cross_attn_out : Site::attn_out));
  out.numbers("attended", along(layer, cross ? Site::resid_mid_cross : Site::resid_mid));
  out.numbers("hidden", along(layer, Site::post, Module::mlp));
  out.numbers("fed", along(layer, Site::mlp_out));
  out.numbers("output", along(layer, Site::resid_post));
}

void TokenTrace::write_stack(Answer& out) const {
  const std::span<const float> lookup = along(HookPoint::kNoLayer, Site::embed);
  out.field("id", (stack_.side == Side::encoder ? run_.source_ids : run_.ids)[position_]);
  out.numbers("lookup", lookup);
  out.numbers("place", along(HookPoint::kNoLayer, Site::pos_embed));
  out.numbers("start", along(0, Site::resid_pre));

  Array streams({static_cast<size_t>(stack_.depth()), lookup.size()});
  std::vector<float> cosines;
  for (int layer = 0; layer < stack_.depth(); ++layer) {
    const std::span<const float> stream = along(layer, Site::resid_post);
    std::ranges::copy(stream, streams.data() + layer * stream.size());
    cosines.push_back(static_cast<float>(cosine(lookup, stream)));
  }
  out.field("cosines", cosines);

  // A classifier reads only the first token.
  const bool is_read =
      stack_.side != Side::encoder && (spec_.head.labels.empty() || position_ == 0);
  if (!is_read || !gives_guesses(spec_)) return;
  out.key("guesses").list(loaded(model_).likeliest(model_.unembed(streams), kFinalGuesses),
                          [&](const std::vector<Candidate>& guesses) { out.candidates(guesses); });
}

}  // namespace clearhead::viewer
