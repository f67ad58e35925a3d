#include "generate/logprobs.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace clearhead {
namespace {

Tensor host(float& value) { return Tensor::dense(&value, 1, 1); }

/// out[i] = log P(targets[i]) from logits[i].
void score_rows(const Backend& backend, Context& context, Tensor logits, const int* targets,
                float* out) {
  const Tensor totals = context.arena.tensor(logits.rows, 1);
  backend.log_sum_exp(logits, totals);
  for (int row = 0; row < logits.rows; ++row) {
    float total = 0;
    backend.copy(totals.slice_rows(row, 1), host(total));
    backend.copy(logits.slice_rows(row, 1).slice_cols(targets[row], 1), host(out[row]));
    require_finite(total);
    out[row] -= total;
  }
}

}  // namespace

std::vector<float> score_tokens(const Transformer& model, const Sequence& text, Window window,
                                const ProgressCallback& on_progress) {
  const std::span<const int> ids = text.ids;
  const int count = text.size();
  std::vector<float> logprobs(count, std::numeric_limits<float>::quiet_NaN());
  Context context(model.backend());
  for (int begin = 0, scored = 1; scored < count; begin += window.stride) {
    // A window's last token is only a target, so it need not go through the model.
    const int end = std::min(count, begin + window.size);
    Sequence sequence = text;
    sequence.ids = ids.subspan(begin, end - 1 - begin);
    sequence.outputs = end - scored;
    model.run(context, {&sequence, 1}, [&](const Transformer::Outputs& outputs) {
      model.for_each_logits(context, outputs.vectors, [&](int row, Tensor logits) {
        const int target = scored + outputs.first + row;
        score_rows(model.backend(), context, logits, &ids[target], &logprobs[target]);
      });
    });
    scored = end;
    if (on_progress) on_progress({"scoring", static_cast<uint64_t>(scored), ids.size()});
  }
  return logprobs;
}

}  // namespace clearhead
