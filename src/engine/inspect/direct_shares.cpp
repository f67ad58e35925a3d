// The final vector is a sum of what each part wrote. Once its scale is known a norm is linear, so
// the metric's direction can be carried back through the norms to meet each part.
#include "inspect/direct_shares.h"

#include <numeric>

#include "model/weight_list.h"

namespace clearhead {
namespace {

using Direction = std::vector<double>;

/// What a run kept at one position of the last stack.
class KeptValues {
 public:
  KeptValues(const Transformer& model, const std::map<std::string, Array>& kept)
      : model_(model), kept_(kept) {}

  [[nodiscard]] std::vector<float> final_vector() const {
    const Spec& spec = model_.spec();
    Context context(model_.backend());
    const float* last = value(spec.stack.depth() - 1, Module::none, Site::resid_post);
    const Tensor stream = context.arena.tensor(1, spec.width);
    model_.backend().copy(Tensor::dense(const_cast<float*>(last), 1, spec.width), stream);
    return to_host(model_.backend(), model_.apply_final_norm(context, stream).data, spec.width);
  }

  /// Carries a direction from a norm's output to its input.
  [[nodiscard]] Direction before_norm(Direction direction, int layer, Module module,
                                      const NormWeights& weights) const {
    const Spec& spec = model_.spec();
    const std::vector<float> gain =
        effective_gain(model_.backend(), spec.norm, weights, spec.width);
    const float scale = *value(layer, module, Site::scale);
    for (int i = 0; i < spec.width; ++i) direction[i] *= gain[i] / scale;
    if (spec.norm.kind != NormKind::layer) return direction;
    const double mean = std::accumulate(direction.begin(), direction.end(), 0.0) / spec.width;
    for (double& element : direction) element -= mean;
    return direction;
  }

  /// Writes the share of each of that point's vectors, and adds them to the sum.
  void measure(const Direction& direction, int layer, Module module, Site site,
               std::span<float> shares) {
    const float* written = value(layer, module, site);
    for (float& share : shares) {
      share =
          static_cast<float>(std::inner_product(direction.begin(), direction.end(), written, 0.0));
      sum_ += share;
      written += direction.size();
    }
  }

  [[nodiscard]] double sum() const { return sum_; }

 private:
  [[nodiscard]] const float* value(int layer, Module module, Site site) const {
    return kept_.at(HookPoint{layer, module, site, model_.spec().stack.side}.name()).data();
  }

  const Transformer& model_;
  const std::map<std::string, Array>& kept_;
  double sum_ = 0;
};

}  // namespace

bool has_direct_shares(const Spec& spec) { return spec.residuals && !spec.head.hidden_layer; }

std::vector<Hook> direct_share_hooks(const Spec& spec, int position) {
  std::vector<Hook> hooks;
  for (const HookPoint point : hook_points(spec)) {
    const bool read = point.site == Site::result || point.site == Site::mlp_out ||
                      point.site == Site::scale ||
                      (point.site == Site::resid_pre && point.layer == 0) ||
                      (point.site == Site::resid_post && point.layer == spec.stack.depth() - 1);
    if (read && point.side == spec.stack.side)
      hooks.push_back(at(point.name(), {.positions = {position}}));
  }
  return hooks;
}

DirectShares direct_shares(const Transformer& model, const LogitSum& metric, float total,
                           const std::map<std::string, Array>& kept) {
  const StackSpec& stack = model.spec().stack;
  const auto layers = static_cast<size_t>(stack.depth());
  const auto heads = static_cast<size_t>(stack.shape.heads);
  DirectShares shares{.heads = Array({layers, heads}), .mlps = Array({layers})};
  if (stack.has_cross_attention()) shares.cross_heads = Array(shares.heads.shape());

  KeptValues values(model, kept);
  Direction direction = metric.direction(values.final_vector());
  if (stack.final_norm) {
    direction = values.before_norm(direction, HookPoint::kNoLayer, Module::ln_final,
                                   model.weights().stack.final_norm);
  }
  for (int layer = stack.depth() - 1; layer >= 0; --layer) {
    for (size_t i = stack.layers[layer].sublayers.size(); i-- > 0;) {
      const SublayerSpec& sublayer = stack.layers[layer].sublayers[i];
      const SublayerWeights& weights = model.weights().stack.blocks[layer][i];
      const SublayerHooks hooks = sublayer_hooks(stack.layers[layer], i);
      if (sublayer.norm == NormPlacement::after) {
        direction = values.before_norm(direction, layer, hooks.norm, weights.norm);
      }
      if (sublayer.mixer == Mixer::mlp) {
        values.measure(direction, layer, Module::none, hooks.output,
                       {shares.mlps.data() + layer, 1});
        continue;
      }
      // The heads' results come before any norm or factor on their sum.
      Direction at_heads =
          sublayer.output_norm
              ? values.before_norm(direction, layer, hooks.output_norm, weights.output_norm)
              : direction;
      for (double& element : at_heads) element *= model.spec().output_scale;
      Array& table = sublayer.mixer == Mixer::attention ? shares.heads : shares.cross_heads;
      values.measure(at_heads, layer, hooks.mixer, Site::result,
                     {table.data() + layer * heads, heads});
    }
  }
  values.measure(direction, 0, Module::none, Site::resid_pre, {&shares.embedding, 1});
  shares.biases = static_cast<float>(total - values.sum());
  return shares;
}

}  // namespace clearhead
