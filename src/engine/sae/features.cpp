// A text's features, and how well they reconstruct it.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "loaded/loaded_model.h"
#include "probes/autoencoder.h"

namespace clearhead {
namespace {

/// All but the first position's vectors, of the head that the autoencoder reads.
Tensor later_rows(Array& values, const Sae::Impl& sae) {
  const auto rows = static_cast<int>(values.shape()[0]);
  const int width = sae.decoder.outputs;
  const Tensor all = Tensor::dense(values.data(), rows, static_cast<int>(values.size()) / rows);
  return all.slice_rows(1, rows - 1).slice_cols(sae.head.value_or(0) * width, width);
}

void list_features(const Array& values, int top, Features& result) {
  const size_t count = values.shape()[1];
  std::vector<float> sizes(count);
  std::vector<int> best;
  double active = 0;
  for (size_t row = 0; row < values.shape()[0]; ++row) {
    const float* own = values.data() + row * count;
    std::transform(own, own + count, sizes.begin(), [](float value) { return std::abs(value); });
    if (row > 0) active += static_cast<double>(count - std::ranges::count(sizes, 0.0F));
    find_best(sizes, top, best);
    std::vector<Feature>& features = result.top.emplace_back();
    for (const int index : best) {
      if (own[index] != 0) features.push_back({index, own[index]});
    }
  }
  result.active = values.shape()[0] > 1
                      ? static_cast<float>(active / static_cast<double>(values.shape()[0] - 1))
                      : NAN;
}

}  // namespace

Features Model::features(const Input& input, const Sae& sae, const FeaturesOptions& options) const {
  if (options.top < 1)
    fail(ErrorKind::invalid_argument, "top is {}, but must be 1 or more", options.top);
  if (impl_->spec().encoder)
    fail(ErrorKind::unsupported,
         "clearhead lists no features of an encoder-decoder; splice the autoencoder into a run");
  const Sae::Impl& own = Sae::Impl::of(sae);
  const std::string& output = sae.config().output_hook;
  const bool was_checked = own.quality_checked.exchange(true);  // It is judged below.
  RunOptions request{.keep = {sae.features(), output},
                     .logits = Logits::none,
                     .truncate = options.truncate,
                     .edits = options.edits};
  request.edits.push_back(splice(sae, true));
  Run plain = run(input, request);
  Features result{.hook = sae.features(),
                  .ids = plain.ids,
                  .tokens = plain.tokens,
                  .explained_variance = NAN,
                  .dropped = plain.dropped};
  list_features(plain[sae.features()], options.top, result);
  if (std::ssize(plain.ids) <= Sae::Impl::kLeastToJudge) own.quality_checked = was_checked;
  if (plain.ids.size() < 2) return result;

  request.keep = {output};
  request.edits.back() = splice(sae, false, {.range = PositionRange{.start = 1}});
  Run spliced = run(input, request);
  result.explained_variance = static_cast<float>(explained_variance(
      later_rows(plain.kept[output], own), later_rows(spliced.kept[output], own)));
  own.judge(result.explained_variance, static_cast<int>(plain.ids.size()) - 1);
  if (impl_->spec().head.kind != HeadKind::next_token) return result;
  result.spliced_loss = score(plain.ids, {.edits = request.edits}).loss;
  request.edits.back() = splice(sae, true);
  result.loss = score(plain.ids, {.edits = request.edits}).loss;
  return result;
}

}  // namespace clearhead
