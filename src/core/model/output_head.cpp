// From final vectors to logits.
#include <algorithm>

#include "base/error.h"
#include "model/transformer.h"

namespace clearhead {

std::optional<int> HeadSpec::pooled_from(std::span<const int> ids) const {
  if (pooling == LabelPooling::first || pooling == LabelPooling::mean) return 0;
  const bool seeks_token = pooling == LabelPooling::last_eos;
  for (int position = static_cast<int>(ids.size()) - 1; position >= 0; --position) {
    if ((ids[position] == pooling_token) == seeks_token) return position;
  }
  return seeks_token ? std::nullopt : std::optional(0);
}

Tensor Transformer::apply_final_norm(Context& context, Tensor stream) const {
  if (!spec_->stack.final_norm) return stream;
  return operations(context).norm(stream, spec_->norm.op(weights().stack.final_norm));
}

Tensor Transformer::pool(Context& context, Tensor vectors) const {
  if (spec_->head.pooling != LabelPooling::mean) return vectors.slice_rows(0, 1);
  const float share = 1 / static_cast<float>(vectors.rows);
  const Tensor mean = context.arena.tensor(1, vectors.cols);
  for (int row = 0; row < vectors.rows; ++row) {
    backend().elementwise(vectors.slice_rows(row, 1),
                          {.residual = row == 0 ? Tensor{} : mean, .scale = share}, mean);
  }
  if (context.tape == nullptr) return mean;

  context.tape->record(mean, [this, tape = context.tape, vectors, share](Tensor dy) {
    const Tensor dx = tape->gradient(vectors);
    for (int row = 0; row < dx.rows; ++row) {
      const Tensor own = dx.slice_rows(row, 1);
      backend().elementwise(dy, {.residual = own, .scale = share}, own);
    }
  });
  return mean;
}

Tensor Transformer::head_input(Context& context, Tensor vectors) const {
  const HeadSpec& head = spec_->head;
  if (head.hidden_layer) {
    vectors =
        operations(context).linear(vectors, weights().head.hidden, {.activation = head.activation});
  }
  return head.norm ? operations(context).norm(vectors, spec_->norm.op(weights().head.norm))
                   : vectors;
}

Tensor Transformer::score_outputs(Context& context, Tensor head_inputs) const {
  if (heartbeat_) heartbeat_();
  return operations(context).untaped().linear(head_inputs, weights().head.output,
                                              {.scale = spec_->head.scale});
}

void Transformer::cap_logits(Tensor uncapped, Tensor out) const {
  const float cap = spec_->head.cap;
  if (cap == 0) return;
  backend().elementwise(uncapped, {.activation = Activation::tanh, .scale = 1 / cap}, out);
  backend().elementwise(out, {.scale = cap}, out);
}

Tensor Transformer::logits(Context& context, Tensor vectors) const {
  const Tensor scores = score_outputs(context, head_input(context, vectors));
  cap_logits(scores, scores);
  return scores;
}

void Transformer::for_each_logits(Context& context, Tensor vectors,
                                  FunctionRef<void(int, Tensor)> use, int rows_at_once) const {
  const HeadSpec& head = spec_->head;
  const Tensor inputs = head_input(context, vectors);
  for (int row = 0; row < inputs.rows; row += rows_at_once) {
    const ArenaScope scope(context.arena);
    const Tensor some = inputs.slice_rows(row, std::min(rows_at_once, inputs.rows - row));
    const Tensor uncapped = score_outputs(context, some);
    const bool keeps_uncapped = context.tape != nullptr && head.cap > 0;
    const Tensor out =
        keeps_uncapped ? context.arena.tensor(uncapped.rows, uncapped.cols) : uncapped;
    cap_logits(uncapped, out);
    use(row, out);
    if (context.tape == nullptr) continue;

    if (keeps_uncapped) {
      backend().elementwise(uncapped, {.scale = 1 / head.cap}, uncapped);
      backend().backward().activation_backward(uncapped, Activation::tanh, {}, out, {});
    }
    // That would scale a bias's gradient too.
    if (head.scale != 1 && weights().head.output.bias != nullptr)
      fail(ErrorKind::unsupported, "no gradient passes an output head with a scale and a bias");
    if (head.scale != 1) backend().elementwise(out, {.scale = head.scale}, out);
    operations(context).linear_backward(some, weights().head.output, out);
  }
}

}  // namespace clearhead
