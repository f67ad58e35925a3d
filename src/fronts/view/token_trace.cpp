#include "view/token_trace.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cosine.h"
#include "inspect/block_parts.h"
#include "inspect/position_analysis.h"

namespace clearhead::viewer {
namespace {

constexpr int kFinalGuesses = 8;
// A saved page holds these for every layer or head, so only as much is sent as is drawn.
constexpr int kWindowInputs = 10;
constexpr int kWindowOutputs = 6;
constexpr size_t kShortStrip = 24;
constexpr size_t kLongStrip = 48;
constexpr size_t kShownNeurons = 512;
constexpr int kCurvePoints = 129;

double dot_product(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

std::span<const float> at_most(size_t count, std::span<const float> values) {
  return values.first(std::min(count, values.size()));
}

bool is_rotary(const StackSpec& stack, AttentionKind kind, int layer) {
  return kind != AttentionKind::cross && stack.layers[layer].attention.rotary;
}

bool is_inside_attention(HookPoint point) {
  return point.module == Module::attn || point.module == Module::cross_attn;
}

/// Where a token's vector enters a stack, or leaves a block.
bool is_between_blocks(HookPoint point) {
  if (point.module != Module::none) return false;
  return point.layer == HookPoint::kNoLayer || point.site == Site::resid_post ||
         (point.site == Site::resid_pre && point.layer == 0);
}

}  // namespace

bool gives_guesses(const Spec& spec) {
  return spec.head.kind != HeadKind::none && spec.head.label_scores == LabelScores::softmax &&
         spec.head.pooling != LabelPooling::mean;
}

std::vector<Hook> trace_hooks(const Spec& spec, AttentionKind kind, int position) {
  const StackSpec& stack = stack_of(spec, kind);
  const Where here{.positions = {position}};
  std::vector<Hook> hooks;
  for (const HookPoint point : hook_points(spec)) {
    if (point.side == stack.side && !is_inside_attention(point))
      hooks.push_back(at(point.name(), point.site == Site::expert_weights ? Where{} : here));
    if (point.side != stack.side && is_between_blocks(point))
      hooks.push_back(at(point.name(), {.positions = {-1}}));
  }
  for (int layer = 0; layer < stack.depth(); ++layer) {
    const auto name = [&](Site site) { return attention_point(spec, kind, layer, site).name(); };
    const bool rotary = is_rotary(stack, kind, layer);
    for (const Site site : {Site::q, Site::attn_scores, Site::z})
      hooks.push_back(at(name(site), here));
    for (const Site site : {rotary ? Site::rot_k : Site::k, Site::v})
      hooks.emplace_back(name(site));
    if (!rotary) continue;
    for (const Site site : {Site::rot_q, Site::k}) hooks.push_back(at(name(site), here));
  }
  return hooks;
}

TokenTrace::TokenTrace(Model model, const PatternRun& pattern_run, AttentionKind kind, int position,
                       const std::function<void()>& heartbeat)
    : model_(std::move(model)),
      spec_(loaded(model_).spec()),
      stack_(stack_of(spec_, kind)),
      kind_(kind),
      position_(position) {
  if (pattern_run.has_trace(kind, position)) {
    run_ = pattern_run.run();
  } else {
    RunOptions options = pattern_run.run_options(spec_);
    options.keep = trace_hooks(spec_, kind, position);
    for (int layer = 0; layer < stack_.depth(); ++layer) {
      const HookPoint point = attention_point(spec_, kind, layer, Site::pattern);
      options.keep.push_back(at(point.name(), {.positions = {position}}));
    }
    run_ = model_.with_heartbeat(heartbeat).run(pattern_run.view_request().text, options);
  }
}

std::span<const float> TokenTrace::attention_weights(int layer, int head) const {
  const Array& pattern = inside(layer, Site::pattern);  // All queries, or only this one.
  const size_t queries = pattern.shape()[1];
  return row_of(pattern, head * queries + (queries == 1 ? 0 : position_));
}

bool TokenTrace::rotates(int layer) const { return is_rotary(stack_, kind_, layer); }

const Array& TokenTrace::inside(int layer, Site site) const {
  return run_[attention_point(spec_, kind_, layer, site).name()];
}

std::span<const float> TokenTrace::kept(HookPoint point) const {
  const auto found = run_.kept.find(point.name());
  return found == run_.kept.end() ? std::span<const float>() : all_of(found->second);
}

std::span<const float> TokenTrace::along(int layer, Site site, Module module) const {
  return kept({layer, module, site, stack_.side});
}

std::vector<float> TokenTrace::neurons(int layer, Site site) const {
  const MlpSpec& mlp = stack_.layers[layer].mlp;
  const std::span<const float> all = along(layer, site, Module::mlp);
  if (!mlp.experts) return {all.begin(), all.end()};
  const std::span<const float> weights = along(layer, Site::expert_weights, Module::mlp);
  std::vector<float> chosen;
  for (size_t expert = 0, width = mlp.width; expert < all.size() / width; ++expert) {
    if (weights[size_t{1} * position_ * mlp.experts.count + expert] != 0)
      std::ranges::copy(all.subspan(expert * width, width), std::back_inserter(chosen));
  }
  return chosen;
}

const BlockWeights& TokenTrace::weights_of(int layer) const {
  return block_weights(loaded(model_), stack_, layer);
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
  const std::span<const float> weights = attention_weights(layer, head);
  const std::vector<int> shown = choose_keys(weights);

  out.field("scale", scale);
  out.field("rotary", rotates(layer));
  out.field("cap", cap);
  out.field("biased", biased);
  write_projections(out, layer, head);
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
    const std::span<const float> value = row_of(inside(layer, Site::v), row);
    out.numbers("value", scores[key] == kMasked ? value.first(0) : value);
  });
  double rest = 0;
  for (int key = 0; key < std::ssize(weights); ++key)
    rest += std::ranges::binary_search(shown, key) ? 0 : weights[key];
  out.field("rest", static_cast<float>(rest));
  out.numbers("blend", row_of(inside(layer, Site::z), head));
}

void TokenTrace::write_projections(Answer& out, int layer, int head) const {
  const HeadShape shape = stack_.shape;
  const auto write = [&](const LinearWeights& linear, int first_output,
                         std::span<const float> result) {
    const int inputs = std::min(kWindowInputs, spec_.width);
    std::vector<int> outputs(std::min(kWindowOutputs, shape.dim));
    std::iota(outputs.begin(), outputs.end(), first_output);
    const std::vector<float> rows = weight_rows(loaded(model_), linear.matrix, outputs);
    std::vector<float> window;  // [inputs, outputs]
    for (int input = 0; input < inputs; ++input) {
      for (size_t row = 0; row < outputs.size(); ++row)
        window.push_back(rows[row * spec_.width + input]);
    }
    out.open('{');
    out.field("columns", outputs.size());
    out.numbers("window", window);
    out.field("biased", linear.bias != nullptr);
    out.numbers("result", at_most(kShortStrip, result));
    out.close('}');
  };

  out.key("projections").open('[');
  const std::span<const float> query = row_of(inside(layer, Site::q), head);
  if (kind_ == AttentionKind::cross) {  // Its keys and values are made from other tokens.
    const std::vector<SublayerSpec>& sublayers = stack_.layers[layer].sublayers;
    const auto cross = std::ranges::find(sublayers, Mixer::cross_attention, &SublayerSpec::mixer);
    write(weights_of(layer)[cross - sublayers.begin()].q, head * shape.dim, query);
  } else {
    const LinearWeights& qkv = weights_of(layer).front().qkv;
    const int kv_head = shape.kv_head_of(head);
    const int first_key = shape.q_width() + kv_head * shape.dim;
    const size_t own_row = size_t{1} * position_ * shape.kv_heads + kv_head;
    write(qkv, head * shape.dim, query);
    // Keys that go on to be rotated were kept at this position only.
    write(qkv, first_key, row_of(inside(layer, Site::k), rotates(layer) ? kv_head : own_row));
    write(qkv, first_key + shape.kv_width(), row_of(inside(layer, Site::v), own_row));
  }
  out.close(']');
}

void TokenTrace::write_block(Answer& out, int layer) const {
  const LayerSpec& block = stack_.layers[layer];
  std::span<const float> stream = along(layer, Site::resid_pre);
  out.numbers("input", stream);
  out.key("sublayers").open('[');
  for (size_t index = 0; index < block.sublayers.size(); ++index) {
    out.open('{');
    stream = write_sublayer(out, layer, index, stream);
    out.close('}');
  }
  out.close(']');
  out.numbers("joined", all_of(inside(layer, Site::z)));
  out.numbers("hidden", neurons(layer, Site::post));
  out.numbers("routing", along(layer, Site::expert_weights, Module::mlp));
  out.field("experts", block.mlp.experts.count);
  out.key("neurons").open('{');
  write_neurons(out, layer);
  out.close('}');
}

std::span<const float> TokenTrace::write_sublayer(Answer& out, int layer, size_t index,
                                                  std::span<const float> stream) const {
  const LayerSpec& block = stack_.layers[layer];
  const SublayerHooks hooks = sublayer_hooks(block, index);
  const std::span<const float> written = along(layer, hooks.output);
  const std::span<const float> normalized = along(layer, Site::normalized, hooks.norm);
  const std::span<const float> after = hooks.stream ? along(layer, *hooks.stream) : stream.first(0);
  out.numbers("written", written);
  const std::span<const float> scale = along(layer, Site::scale, hooks.norm);
  out.field("scale", scale.empty() ? 1 : scale.front());
  out.numbers("normalized", normalized);

  // No hook point lies just after a pre-norm's gain and bias, or just before a post-norm.
  if (block.sublayers[index].norm == NormPlacement::none) {
    out.numbers("normed", stream);
    out.numbers("sum", after);
  } else if (block.sublayers[index].norm == NormPlacement::before) {
    out.numbers("normed", apply_gain(loaded(model_), weights_of(layer)[index].norm, normalized));
    out.numbers("sum", after);
  } else {
    std::vector<float> sum(written.begin(), written.end());
    for (size_t i = 0; spec_.residuals && i < stream.size(); ++i) sum[i] += stream[i];
    out.numbers("normed", after);
    out.numbers("sum", sum);
  }
  return after;
}

void TokenTrace::write_neurons(Answer& out, int layer) const {
  const Activation activation = stack_.layers[layer].mlp.activation;
  const std::vector<float> all = neurons(layer, Site::pre);
  const std::span<const float> shown = at_most(kShownNeurons, all);
  out.field("positive", std::ranges::count_if(all, [](float value) { return value > 0; }));
  out.numbers("before", shown);
  out.numbers("after", activate(activation, {shown.begin(), shown.end()}));
  out.numbers("linear", at_most(kLongStrip, neurons(layer, Site::pre_linear)));

  float reach = 3;  // Enough to show the shape of any activation.
  for (const float value : shown) {
    if (std::isfinite(value)) reach = std::max(reach, std::ceil(std::abs(value)));
  }
  std::vector<float> points(kCurvePoints);
  for (int i = 0; i < kCurvePoints; ++i)
    points[i] = reach * (2 * static_cast<float>(i) / (kCurvePoints - 1) - 1);
  out.field("reach", reach);
  out.numbers("curve", activate(activation, points));
}

void TokenTrace::write_stack(Answer& out) const {
  write_stream(out, stack_, position_);
  if (!spec_.encoder) return;
  const bool follows_source = stack_.side == Side::encoder;
  out.key("other").open('{');
  write_stream(out, follows_source ? spec_.stack : *spec_.encoder,
               static_cast<int>((follows_source ? run_.ids : run_.source_ids).size()) - 1);
  out.close('}');
}

void TokenTrace::write_stream(Answer& out, const StackSpec& stack, int position) const {
  const auto vector = [&](int layer, Site site) {
    return kept({layer, Module::none, site, stack.side});
  };
  const std::span<const float> lookup = vector(HookPoint::kNoLayer, Site::embed);
  out.field("position", position);
  out.field("id", (stack.side == Side::encoder ? run_.source_ids : run_.ids)[position]);
  out.numbers("lookup", lookup);
  out.numbers("place", vector(HookPoint::kNoLayer, Site::pos_embed));
  out.numbers("type", vector(HookPoint::kNoLayer, Site::token_type_embed));
  out.numbers("start", vector(0, Site::resid_pre));

  Array streams({static_cast<size_t>(stack.depth()), lookup.size()});
  std::vector<float> cosines;
  for (int layer = 0; layer < stack.depth(); ++layer) {
    const std::span<const float> stream = vector(layer, Site::resid_post);
    std::ranges::copy(stream, streams.data() + layer * stream.size());
    cosines.push_back(static_cast<float>(cosine(lookup, stream)));
  }
  out.field("cosines", cosines);
  out.key("streams").open('[');
  for (int layer = 0; layer < stack.depth(); ++layer)
    out.packed(at_most(kLongStrip, row_of(streams, layer)));
  out.close(']');

  // A classifier reads only one token.
  const bool is_read =
      stack.side != Side::encoder &&
      (spec_.head.kind != HeadKind::labels ||
       position == spec_.head.pooled_from(spec_.encoder ? run_.source_ids : run_.ids));
  if (!is_read || !gives_guesses(spec_)) return;
  out.key("guesses").list(loaded(model_).likeliest(model_.unembed(streams), kFinalGuesses),
                          [&](const std::vector<Candidate>& guesses) { out.candidates(guesses); });
}

}  // namespace clearhead::viewer
