#include "probes/splice.h"

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "probes/autoencoder.h"

namespace clearhead {
namespace {

/// Checks that the autoencoder can read or write `width` numbers there.
HookPoint fitting_point(const Spec& spec, const Sae::Impl& sae, const std::string& hook,
                        int width) {
  const std::vector<HookPoint> points = hook_points(spec, true);
  const auto found = std::ranges::find(points, hook, &HookPoint::name);
  const std::string advice = sae.config.model.empty()
                                 ? "load the model that it was trained on"
                                 : fmt::format("it was trained on {}", quote(sae.config.model));
  if (found == points.end()) {
    fail(ErrorKind::invalid_argument, "the autoencoder {} needs {}, which this model lacks; {}",
         sae.config.name, quote(hook), advice);
  }
  const bool is_input = found->is_on_request() && found->site != Site::mlp_in;
  if (found->is_grid() || found->site == Site::result || is_input)
    fail(ErrorKind::unsupported, "clearhead cannot splice an autoencoder in at {}", hook);
  const HookShape shape = hook_shape(spec, *found);
  if (sae.head) check_index(*sae.head, shape.heads, "head");
  const int own = shape.width * (sae.head ? 1 : std::max(shape.heads, 1));
  if (own == width) return *found;
  fail(ErrorKind::invalid_argument,
       "the autoencoder {} is for vectors of {} numbers, but this model's {} has {}; {}",
       sae.config.name, width, hook, own, advice);
}

/// Holds a transcoder's inputs until the pass reaches the MLP's output. A beam search brings
/// several sequences to each.
class TranscoderInput final : public Probe {
 public:
  TranscoderInput(HookPoint point, NormOp gain) : Probe(point), gain_(gain) {}

  void visit(const Operations& /*operations*/, const Slice& slice) override {
    waiting_.push_back(slice.values);
  }
  /// Read only now, so that it comes after every other probe at its hook point.
  Tensor take(const Operations& operations) {
    const Tensor first = waiting_.front();
    waiting_.pop_front();
    return operations.norm(first, gain_);
  }

 private:
  NormOp gain_;
  std::deque<Tensor> waiting_;
};

class Splice final : public RegionProbe {
 public:
  Splice(Region chosen, Sae sae, HookPoint features, bool error_term, bool centre,
         TranscoderInput* input)
      : RegionProbe(std::move(chosen)),
        sae_(std::move(sae)),
        features_(features),
        error_term_(error_term),
        centre_(centre),
        input_(input) {}

  [[nodiscard]] bool edits() const override { return true; }
  [[nodiscard]] std::optional<HookPoint> features() const override { return features_; }

  void visit(const Operations& operations, const Slice& slice) override {
    const Backend& backend = operations.backend();
    const Sae::Impl& sae = Sae::Impl::of(sae_);
    const bool taped = operations.tape() != nullptr;
    std::optional<ArenaScope> scope;
    if (!taped) scope.emplace(operations.arena());
    const int width = sae.decoder.outputs;
    const Tensor x = slice.values.slice_cols(sae.head.value_or(0) * width, width);
    const SaeRun run(sae, operations,
                     input_ != nullptr ? input_->take(operations) : operations.copy(x), centre_);

    std::vector<Probe*> probes;
    std::ranges::copy_if(slice.probes, std::back_inserter(probes),
                         [&](const Probe* probe) { return probe->point() == features_; });
    const bool changes = !error_term_ || taped || std::ranges::any_of(probes, &Probe::edits);
    const bool checks =
        slice.positions() > Sae::Impl::kLeastToJudge && !sae.quality_checked.exchange(true);
    const Tensor unedited =
        checks || (error_term_ && changes) ? run.decode(operations.untaped()) : Tensor{};
    if (checks) judge(backend, x, unedited);
    for (Probe* probe : probes) probe->serve(operations, {run.features(), slice.first_position});
    if (!changes) return;

    const Tensor y = run.decode(operations);
    if (error_term_) {  // x + (y − unedited), so that features that are left alone change no bit.
      backend.elementwise(unedited, {.residual = y, .scale = -1}, y);
      backend.elementwise(y, {.residual = x}, y);
    }
    for (const Region::Stretch stretch : region().stretches(slice)) {
      const int first = stretch.position - slice.first_position;
      operations.edit(x.slice_rows(first, stretch.count),
                      {EditKind::replace, y.slice_rows(first, stretch.count)});
    }
  }

 private:
  /// Without the first row: a decoder's first vector is so large that it would decide the figure.
  void judge(const Backend& backend, Tensor x, Tensor reconstruction) const {
    Arena host;
    const auto rest = [&](Tensor all) {
      const Tensor copy = host.tensor(all.rows - 1, all.cols);
      backend.copy(all.slice_rows(1, copy.rows), copy);
      return copy;
    };
    Sae::Impl::of(sae_).judge(explained_variance(rest(x), rest(reconstruction)), x.rows - 1);
  }

  Sae sae_;
  HookPoint features_;
  bool error_term_;
  bool centre_;
  TranscoderInput* input_;
};

}  // namespace

HookPoint features_point(const Spec& spec, const Sae& given) {
  const Sae::Impl& sae = Sae::Impl::of(given);
  HookPoint input = fitting_point(spec, sae, sae.config.hook, sae.config.width);
  const HookPoint output = fitting_point(spec, sae, sae.config.output_hook, sae.decoder.outputs);
  const bool precedes_mlp =
      input.module == Module::ln2 || input.site == Site::mlp_in || input.site == Site::resid_mid;
  const bool spans_mlp = precedes_mlp && output.site == Site::mlp_out &&
                         input.layer == output.layer && input.side == Side::only;
  const auto is_pre_norm = [&] {
    return spec.stack.layers[input.layer].sublayers.back().norm == NormPlacement::before;
  };
  if (sae.is_transcoder() && !(spans_mlp && (input.module != Module::ln2 || is_pre_norm()))) {
    fail(ErrorKind::unsupported,
         "the transcoder {} goes from {} to {}, but must stand in for one MLP", sae.config.name,
         input.name(), output.name());
  }
  const bool is_output = output.site == Site::mlp_out || output.site == Site::attn_out;
  if (sae.before_output_norm && is_output &&
      (spec.output_scale != 1 ||
       spec.stack_on(output.side).layers[output.layer].sublayers[0].output_norm)) {
    fail(ErrorKind::unsupported,
         "the autoencoder {} belongs before the norm or factor on {}, where this model has no hook "
         "point",
         sae.config.name, output.name());
  }
  input.features = sae.config.features;
  return input;
}

std::vector<std::unique_ptr<Probe>> make_splice(const Transformer& model, Region region,
                                                const Sae& sae, bool error_term) {
  if (!region.where().heads.empty() || !region.where().indices.empty())
    fail(ErrorKind::invalid_argument, "a splice may be given positions, but no heads or indices");
  const HookPoint features = features_point(model.spec(), sae);
  std::vector<std::unique_ptr<Probe>> probes;
  TranscoderInput* input = nullptr;
  if (Sae::Impl::of(sae).is_transcoder()) {
    HookPoint point = features;
    point.features = 0;
    NormOp gain{NormKind::none};
    if (Sae::Impl::of(sae).after_gain)
      gain = model.spec().norm.op(model.weights().stack.blocks[point.layer].back().norm);
    gain.kind = NormKind::none;
    auto made = std::make_unique<TranscoderInput>(point, gain);
    input = made.get();
    probes.push_back(std::move(made));
  }
  // TransformerLens centres only where a norm would take the mean away.
  const bool centre = sae.config().centre && (Sae::Impl::of(sae).always_centres ||
                                              model.spec().norm.kind == NormKind::layer);
  probes.push_back(
      std::make_unique<Splice>(std::move(region), sae, features, error_term, centre, input));
  return probes;
}

}  // namespace clearhead
