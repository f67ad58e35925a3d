#include "probes/autoencoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/system.h"

namespace clearhead {
namespace {

/// Zeroes `mask` but for the `count` largest of `values`.
void keep_largest(std::span<const float> values, int count, bool by_size, float* mask) {
  const auto size = [&](int i) {
    return std::isnan(values[i]) ? INFINITY : by_size ? std::abs(values[i]) : values[i];
  };
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::nth_element(order, order.begin() + count, std::greater(), size);
  std::for_each(order.begin() + count, order.end(), [&](int i) { mask[i] = 0; });
}

}  // namespace

const SaeConfig& Sae::config() const { return impl_->config; }

Array Sae::weight(const std::string& name) const {
  if (name == "b_enc" || name == "b_dec") {
    const std::vector<float>& values = name == "b_enc" ? impl_->b_enc : impl_->b_dec;
    return {{values.size()}, values};
  }
  if (name != "W_enc" && name != "W_dec")
    fail(ErrorKind::invalid_argument,
         "an autoencoder has no weight {}; it has W_enc, W_dec, b_enc and b_dec", quote(name));
  const MatrixSource& source = name == "W_enc" ? impl_->encoder : impl_->decoder;
  Array result({static_cast<size_t>(source.inputs), static_cast<size_t>(source.outputs)});
  if (source.transposed) {
    source.read(0, source.inputs, result.data());
    return result;
  }
  std::vector<float> column(source.inputs);
  for (int output = 0; output < source.outputs; ++output) {
    source.read(output, 1, column.data());
    for (size_t i = 0; i < column.size(); ++i)
      result.data()[i * source.outputs + output] = column[i];
  }
  return result;
}

void Sae::Impl::judge(double explained, int tokens) const {
  const double poor = tokens < kLeastToJudge ? -2 : 0.5;
  if (!(explained < poor) || !on_warning) return;
  on_warning(fmt::format(
      "the autoencoder {} explains only {:.0f}% of the variance at {} in this text; check that it "
      "is for this model{} and hook point{}. A short or repetitive text understates the figure",
      config.name, 100 * explained, config.output_hook,
      config.model.empty() ? "" : fmt::format(" (its files say {})", quote(config.model)),
      config.context > 0 ? fmt::format(", and keep to its {} tokens", config.context) : ""));
}

const Sae::Impl::Packed& Sae::Impl::on(const Backend& backend) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = packed_.find(backend.name()); found != packed_.end()) return found->second;
  require_memory(
      sizeof(float) * static_cast<double>(config.features) * (encoder.inputs + decoder.outputs),
      "this autoencoder", "use one with fewer features");
  Packed made{backend.make_arena()};
  const auto vector = [&](const std::vector<float>& values) {
    return values.empty() ? nullptr : upload(values, backend, made.arena);
  };
  made.encoder = {backend.pack(encoder, made.arena), vector(b_enc)};
  made.decoder = {backend.pack(decoder, made.arena), vector(b_dec)};
  if (skip.read) made.skip = {backend.pack(skip, made.arena)};
  std::vector<float> values(subtracts_b_dec ? b_dec.size() : 0);
  std::transform(b_dec.begin(), b_dec.begin() + std::ssize(values), values.begin(), std::negate());
  made.before.bias = vector(values);
  made.inside.gain = vector(gain);
  made.inside.bias = vector(bias);
  made.after.gain = vector(decoder_gain);
  values.assign(config.width, 1);
  made.repeat = {
      pack_rows(backend, Tensor::dense(values.data(), 1, config.width), true, made.arena)};
  values.assign(config.width, 1 / static_cast<float>(config.width));
  made.mean = {
      pack_rows(backend, Tensor::dense(values.data(), 1, config.width), false, made.arena)};
  return packed_.emplace(backend.name(), std::move(made)).first->second;
}

SaeRun::SaeRun(const Sae::Impl& sae, const Operations& operations, Tensor x, bool centre)
    : sae_(sae), weights_(sae.on(operations.backend())), input_(x) {
  x = normalise(operations, x, centre);
  if (sae.subtracts_b_dec) x = operations.norm(x, weights_.before);
  const Tensor pre = operations.linear(x, weights_.encoder);  // [T, features]
  const bool selects = sae.selection != SaeSelection::all || !sae.threshold.empty();
  features_ = selects ? operations.norm(pre, weights_.inside) : pre;
  if (sae.selection != SaeSelection::top_k_by_size)
    features_ = operations.finish(features_, {.activation = Activation::relu});
  if (selects) select(operations, pre);
}

Tensor SaeRun::normalise(const Operations& operations, Tensor x, bool centre) {
  const bool layer_norm = sae_.normalisation == SaeNormalisation::layer_norm;
  if (centre || layer_norm) {
    const Tensor mean = operations.linear(x, weights_.mean);  // [T, 1]
    mean_ = operations.linear(mean, weights_.repeat);
    x = operations.linear(mean, weights_.repeat, {.residual = x, .scale = -1});
    if (centre) input_ = x;
  }
  if (sae_.normalisation == SaeNormalisation::none) return x;

  // The tiny epsilon is for a vector of zeros.
  Tensor scale = operations.norm_scale(x, {NormKind::rms, 1e-30F});  // [T, 1]
  if (layer_norm) {
    const auto width = static_cast<float>(x.cols);
    scale = operations.finish(scale, {.scale = std::sqrt(width / (width - 1))});
  }
  scale_ = operations.linear(scale, weights_.repeat);
  if (layer_norm) {
    float epsilon = 1e-5F;
    const Tensor term = operations.arena().tensor(1, 1);
    operations.backend().copy(Tensor::dense(&epsilon, 1, 1), term);
    scale = operations.finish(scale, {.bias = term.data});
  }
  return operations.norm(x, {.kind = NormKind::rms, .scale_in = scale});
}

// Which features stay is a constant to the backward pass, as it is in SAELens.
void SaeRun::select(const Operations& operations, Tensor pre) const {
  const Backend& backend = operations.backend();
  const Tensor mask = operations.arena().tensor(pre.rows, pre.cols);
  const int groups = sae_.selection == SaeSelection::group_max ? sae_.k : 1;
  std::vector<float> kept;
  for (int row = 0; row < pre.rows; ++row) {
    kept.assign(pre.cols, 1);
    if (!sae_.threshold.empty()) {
      std::ranges::transform(to_host(backend, pre.row(row), pre.cols), sae_.threshold, kept.begin(),
                             std::greater());
    } else {
      const std::vector<float> values = to_host(backend, features_.row(row), pre.cols);
      for (int first = 0; first < pre.cols; first += pre.cols / groups) {
        keep_largest(std::span(values).subspan(first, pre.cols / groups), sae_.k / groups,
                     sae_.selection == SaeSelection::top_k_by_size, &kept[first]);
      }
    }
    backend.copy(Tensor::dense(kept.data(), 1, pre.cols), mask.slice_rows(row, 1));
  }
  operations.edit(features_, {EditKind::scale, mask});
}

Tensor SaeRun::decode(const Operations& operations) const {
  const Tensor scaled =
      sae_.decoder_gain.empty() ? features_ : operations.norm(features_, weights_.after);
  const Tensor y = operations.linear(scaled, weights_.decoder);  // [T, width]
  if (weights_.skip.matrix) return operations.linear(input_, weights_.skip, {.residual = y});
  // A transcoder's output is another vector than its input, so it has nothing to undo.
  if (sae_.is_transcoder() || (!scale_ && !mean_)) return y;
  return operations.finish(y, {.gate = scale_, .residual = mean_});
}

double explained_variance(Tensor x, Tensor reconstruction) {
  double missed = 0;
  double total = 0;
  for (int col = 0; col < x.cols; ++col) {
    double mean = 0;
    for (int row = 0; row < x.rows; ++row) mean += double{x.row(row)[col]} / x.rows;
    for (int row = 0; row < x.rows; ++row) {
      missed += std::pow(x.row(row)[col] - reconstruction.row(row)[col], 2);
      total += std::pow(x.row(row)[col] - mean, 2);
    }
  }
  return x.rows < 2 || total == 0 ? NAN : 1 - missed / total;
}

}  // namespace clearhead
