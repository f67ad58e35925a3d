// Hook points: the named places where a run's intermediate values can be read or changed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "autograd/operations.h"
#include "model/spec.h"

namespace clearhead {

/// A block's norms are numbered by their sublayer. `ln1_post` is the norm on the first one's
/// output.
enum class Module : uint8_t {
  none,
  embed_ln,
  ln1,
  ln2,
  ln3,
  ln1_post,
  ln2_post,
  ln3_post,
  attn,
  cross_attn,
  mlp,
  ln_final,
};
const char* name_of(Module module);

/// The numbers seed dropout, so a new site goes at the end.
enum class Site : uint8_t {
  embed,
  pos_embed,
  token_type_embed,
  resid_pre,
  scale,
  normalized,
  q,
  k,
  v,
  rot_q,
  rot_k,
  attn_scores,
  pattern,
  z,
  result,
  attn_out,
  resid_mid,
  cross_attn_out,
  resid_mid_cross,
  pre,
  pre_linear,
  post,
  mlp_out,
  resid_post,
  q_input,
  k_input,
  v_input,
  mlp_in,
  router_logits,
  expert_weights,
};

/// {5, Module::attn, Site::pattern} is TransformerLens's "blocks.5.attn.hook_pattern".
struct HookPoint {
  static constexpr int kNoLayer = -1;

  int layer = kNoLayer;
  Module module = Module::none;
  Site site = Site::embed;
  Side side = Side::only;
  /// If set, it means the features, this many, of the autoencoder that reads there.
  int features = 0;

  bool operator==(const HookPoint&) const = default;
  [[nodiscard]] std::string name() const;
  /// Scores and patterns are [head, query, key]. All else has the position first.
  [[nodiscard]] bool is_grid() const { return site == Site::attn_scores || site == Site::pattern; }
  /// These are large, or repeat others, so `*` does not stand for their names.
  [[nodiscard]] bool is_on_request() const {
    return (site >= Site::q_input && site <= Site::mlp_in) || features > 0;
  }
};

/// What starts the names of a place's hook points and weights: "blocks.5.", "encoder." or nothing.
std::string place_name(Side side, int layer);

/// Where the hook points of one sublayer are.
struct SublayerHooks {
  Module norm;
  Module mixer;
  Module output_norm;
  Site output;                 ///< What it adds to the residual stream.
  std::optional<Site> stream;  ///< The stream after it, unless the next sublayer runs beside it.
};
SublayerHooks sublayer_hooks(const LayerSpec& layer, size_t index);

/// How many tokens a run has.
struct Lengths {
  int tokens = 0;  ///< In the only stack, or the decoder.
  int source = 0;  ///< In the encoder.

  [[nodiscard]] int positions(HookPoint point) const {
    const bool of_keys = point.site == Site::k || point.site == Site::v;
    return of_keys ? keys(point) : point.side == Side::encoder ? source : tokens;
  }
  [[nodiscard]] int keys(HookPoint point) const {
    return point.side == Side::encoder || point.module == Module::cross_attn ? source : tokens;
  }
};

/// A model's hook points, in the order that a run passes them.
std::vector<HookPoint> hook_points(const Spec& spec, bool on_request_too = false);

/// A model's hook points by name. Making one takes a dry run, so share it among many patterns.
class HookNames {
 public:
  /// `features` are those of the autoencoders that are spliced in.
  explicit HookNames(const Spec& spec, std::span<const HookPoint> features = {});
  /// The points whose names fit a pattern such as "blocks.*.hook_resid_post". There must be one.
  [[nodiscard]] std::vector<HookPoint> match(const std::string& pattern) const;

 private:
  std::vector<HookPoint> points_;
  std::vector<std::string> names_;
};

inline std::vector<HookPoint> match_hook_points(const Spec& spec, const std::string& pattern) {
  return HookNames(spec).match(pattern);
}

struct HookShape {
  int heads = 0;  ///< 0 if the point has no head axis.
  int width = 0;  ///< Of one head, or else of the whole row. 0 for a grid, which has a key axis.
};
HookShape hook_shape(const Spec& spec, HookPoint point);

class Probe;

/// The part of a hook point's value that exists at one moment of a run.
struct Slice {
  Tensor values;  ///< Neighbouring positions by rows. For a grid, queries by keys, head after head.
  int first_position = 0;
  /// For a grid, the first head and how many there are. Keys past `values` are masked.
  int head = 0;
  int heads = 1;
  /// All of the sequence's, for a probe that has hook points of its own.
  std::span<Probe* const> probes = {};

  [[nodiscard]] int positions() const { return values.rows / heads; }
  [[nodiscard]] Slice of_head(int index) const {
    return {values.slice_rows((index - head) * positions(), positions()), first_position, index};
  }
};

/// Reads or edits one hook point of one sequence, a slice at a time.
class Probe {
 public:
  explicit Probe(HookPoint point) : point_(point) {}
  virtual ~Probe() = default;

  [[nodiscard]] HookPoint point() const { return point_; }
  /// Only a head whose grid is edited leaves the fused attention kernel.
  [[nodiscard]] virtual bool edits() const { return false; }
  /// If not, a backward pass ends here.
  [[nodiscard]] virtual bool passes_gradient() const { return true; }
  /// Whether it runs the user's code, which may have a state.
  [[nodiscard]] virtual bool calls_back() const { return false; }
  /// The hook point of its own, if it is an autoencoder.
  [[nodiscard]] virtual std::optional<HookPoint> features() const { return std::nullopt; }
  /// If not, it wants only the gradient.
  [[nodiscard]] virtual bool wants_values() const { return true; }
  /// A grid otherwise comes one head at a time.
  [[nodiscard]] virtual bool wants_heads_together() const { return false; }
  /// A grid is rebuilt only for the heads and positions that some probe wants.
  [[nodiscard]] virtual bool wants_head(int /*head*/) const { return true; }
  [[nodiscard]] virtual bool wants_position(int /*position*/) const { return true; }

  /// An edit that is made with `operations` is on their tape, so gradients pass through it.
  virtual void visit(const Operations& operations, const Slice& slice) = 0;
  /// In a backward pass, a probe that only reads gets the gradient of what it read.
  virtual void visit_gradient(const Backend& /*backend*/, const Slice& /*slice*/) {}

  /// Calls `visit`. If there is a tape and the probe only reads, `visit_gradient` goes on it.
  void serve(const Operations& operations, const Slice& slice);
  /// The same in a backward pass that works a value out again. Readers have had it already.
  void replay(const Operations& operations, const Slice& slice);

 private:
  void record_gradient(const Operations& operations, const Slice& slice);

  HookPoint point_;
};

/// Whether any edits attention's scores or its pattern.
inline bool edits_grid(std::span<Probe* const> probes) {
  return std::ranges::any_of(probes,
                             [](const Probe* p) { return p->edits() && p->point().is_grid(); });
}

}  // namespace clearhead
