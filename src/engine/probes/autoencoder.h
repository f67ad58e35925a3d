// A sparse autoencoder or transcoder, whatever files it came from.
//
//   u = normalise(x) − b_dec        p = u · W_enc + b_enc
//   features = relu(p · gain + bias), where p > threshold, among the k largest
//   reconstruction = features / norms · W_dec + b_dec + x · W_skip, with the normalisation undone
//
// Each architecture leaves some of that out.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "autograd/operations.h"
#include "clearhead/sae.hpp"

namespace clearhead {

enum class SaeNormalisation {
  none,
  length,      ///< Each vector gets the length √width.
  layer_norm,  ///< Each vector gets mean 0 and deviation 1.
};

enum class SaeSelection {
  all,
  top_k,
  top_k_by_size,  ///< Negative ones too, and no ReLU.
  group_max,      ///< The largest in each of k groups.
};

struct Sae::Impl {
  SaeConfig config;
  std::optional<int> head;  ///< If set, it reads that head alone.
  bool after_gain = false;  ///< It reads a norm's output, where `config.hook` is before the gain.
  bool before_output_norm = false;  ///< It is for a sublayer's output before any norm on that.
  bool always_centres = false;      ///< Otherwise `config.centre` holds only under LayerNorm.
  bool subtracts_b_dec = false;
  SaeNormalisation normalisation = SaeNormalisation::none;
  SaeSelection selection = SaeSelection::all;
  int k = 0;

  MatrixSource encoder;
  MatrixSource decoder;
  MatrixSource skip;  ///< Here and below, what is empty is left out.
  std::vector<float> b_enc;
  std::vector<float> b_dec;
  std::vector<float> gain;
  std::vector<float> bias;
  std::vector<float> threshold;
  std::vector<float> decoder_gain;

  std::function<void(const std::string&)> on_warning;
  mutable std::atomic<bool> quality_checked = false;
  mutable std::atomic<bool> warned_of_model = false;

  [[nodiscard]] static const Impl& of(const Sae& sae) { return *sae.impl_; }
  [[nodiscard]] bool is_transcoder() const { return config.hook != config.output_hook; }
  /// Over fewer tokens, the variance around their own mean says too little.
  static constexpr int kLeastToJudge = 8;
  /// Warns if it explains too little of so many tokens' variance.
  void judge(double explained_variance, int tokens) const;

  /// The weights in a backend's memory, in f32.
  struct Packed {
    Arena arena;
    LinearWeights encoder = {};
    LinearWeights decoder = {};
    LinearWeights skip = {};
    NormOp before = {NormKind::none};  ///< These three are a gain and a bias alone.
    NormOp inside = {NormKind::none};
    NormOp after = {NormKind::none};
    LinearWeights mean = {};    ///< [1, width]: a vector's mean.
    LinearWeights repeat = {};  ///< [width, 1]: a number as a vector.
  };
  /// Packs them on the first call.
  [[nodiscard]] const Packed& on(const Backend& backend) const;

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, Packed> packed_;  // By the backend's name.
};

/// One trip of some vectors through an autoencoder. On a tape, gradients pass through it.
class SaeRun {
 public:
  /// Encodes `x`, which must stay as it is.
  SaeRun(const Sae::Impl& sae, const Operations& operations, Tensor x, bool centre);

  /// [T, features]. They may be edited in place.
  [[nodiscard]] Tensor features() const { return features_; }
  /// From the features as they now stand.
  [[nodiscard]] Tensor decode(const Operations& operations) const;

 private:
  Tensor normalise(const Operations& operations, Tensor x, bool centre);
  void select(const Operations& operations, Tensor pre) const;

  const Sae::Impl& sae_;
  const Sae::Impl::Packed& weights_;
  Tensor input_;
  Tensor mean_;  // These two undo the normalisation. They are [T, width] or unset.
  Tensor scale_;
  Tensor features_;
};

/// 1 − Σ‖x − reconstruction‖² / Σ‖x − the mean x‖², on the host. NaN unless there are two rows.
double explained_variance(Tensor x, Tensor reconstruction);

}  // namespace clearhead
