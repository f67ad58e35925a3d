// The final vector is a sum of what each part wrote. Once its scale is known a norm is linear, so
// the metric's direction can be carried down through the norms to meet each part.
#include "inspect/direct_shares.h"

#include <numeric>

namespace clearhead {
namespace {

class Descent {
 public:
  Descent(const Transformer& model, const Metric& metric, const std::map<std::string, Array>& kept)
      : model_(model), kept_(kept), direction_(metric.direction()) {}

  /// Moves the direction from a norm's output to its input, if the stream passes through it.
  void pass_norm(int layer, Module module, const NormWeights& weights) {
    const Spec& spec = model_.spec();
    if ((spec.placement == NormPlacement::before) != (module == Module::ln_final)) return;
    const std::vector<float> gain = to_host(model_.backend(), weights.gain, spec.width, 1);
    const float scale = *value(layer, module, Site::scale);
    for (int i = 0; i < spec.width; ++i) direction_[i] *= gain[i] / scale;
    if (spec.norm != NormKind::layer) return;
    const double mean = std::accumulate(direction_.begin(), direction_.end(), 0.0) / spec.width;
    for (double& element : direction_) element -= mean;
  }

  /// The shares of that point's `count` vectors.
  void measure(int layer, Module module, Site site, int count, float* out) {
    const float* written = value(layer, module, site);
    for (int i = 0; i < count; ++i, written += direction_.size()) {
      out[i] = static_cast<float>(
          std::inner_product(direction_.begin(), direction_.end(), written, 0.0));
      sum_ += out[i];
    }
  }

  [[nodiscard]] double sum() const { return sum_; }

 private:
  [[nodiscard]] const float* value(int layer, Module module, Site site) const {
    return kept_.at(HookPoint{layer, module, site, model_.spec().stack.side}.name()).data();
  }

  const Transformer& model_;
  const std::map<std::string, Array>& kept_;
  std::vector<double> direction_;
  double sum_ = 0;
};

}  // namespace

std::vector<Hook> direct_share_hooks(const Spec& spec, int position) {
  std::vector<Hook> hooks;
  for (const HookPoint point : hook_points(spec)) {
    const bool read = point.site == Site::result || point.site == Site::mlp_out ||
                      point.site == Site::scale ||
                      (point.site == Site::resid_pre && point.layer == 0);
    if (read && point.side == spec.stack.side)
      hooks.push_back(at(point.name(), {.positions = {position}}));
  }
  return hooks;
}

DirectShares direct_shares(const Transformer& model, const Metric& metric, float total,
                           const std::map<std::string, Array>& kept) {
  const StackSpec& stack = model.spec().stack;
  const StackWeights& weights = model.weights().stack;
  const auto layers = static_cast<size_t>(stack.depth());
  const int heads = stack.shape.heads;
  DirectShares shares{.heads = Array({layers, static_cast<size_t>(heads)}),
                      .mlps = Array({layers})};
  if (stack.has_cross_attention()) shares.cross_heads = Array(shares.heads.shape());

  Descent descent(model, metric, kept);
  descent.pass_norm(HookPoint::kNoLayer, Module::ln_final, weights.final_norm);
  for (int layer = stack.depth() - 1; layer >= 0; --layer) {
    const BlockWeights& block = weights.blocks[layer];
    descent.pass_norm(layer, mlp_norm(stack), block.mlp.norm);
    descent.measure(layer, Module::none, Site::mlp_out, 1, shares.mlps.data() + layer);
    if (stack.has_cross_attention()) {
      descent.pass_norm(layer, Module::ln2, block.cross.norm);
      descent.measure(layer, Module::cross_attn, Site::result, heads,
                      shares.cross_heads.data() + layer * heads);
    }
    descent.pass_norm(layer, Module::ln1, block.attention.norm);
    descent.measure(layer, Module::attn, Site::result, heads, shares.heads.data() + layer * heads);
  }
  descent.measure(0, Module::none, Site::resid_pre, 1, &shares.embedding);
  shares.biases = static_cast<float>(total - descent.sum());
  return shares;
}

}  // namespace clearhead
