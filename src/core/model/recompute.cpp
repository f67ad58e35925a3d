// Gradient checkpointing. Each layer runs on a tape of its own, which is dropped at once. On the
// way back the layer runs again, and then backwards.
#include <memory>

#include "model/block.h"
#include "model/transformer.h"

namespace clearhead {

Tensor Transformer::step_by_layers(Context& context, const std::vector<Sequence>& batch) const {
  Tape& outer = *context.tape;
  const auto on_own_tape = [this, &context, &outer, batch](int layer, Tensor x,
                                                           FunctionRef<void(Tape&, Tensor)> use) {
    const ArenaScope scope(context.arena);
    Tape own = outer.sibling();
    context.tape = &own;
    const auto restore = [&outer](Context* changed) { changed->tape = &outer; };
    const std::unique_ptr<Context, decltype(restore)> restorer(&context, restore);
    if (x) own.watch(x);
    Pass pass(backend(), *spec_, spec_->stack, weights().stack, context, batch);
    use(own, run_layer(pass, weights().stack, layer, x));
  };

  int rows = 0;
  for (const Sequence& sequence : batch) rows += sequence.size();
  Tensor x;
  for (int layer = 0; layer < spec_->stack.depth(); ++layer) {
    const Tensor y = context.arena.tensor(rows, spec_->width);
    on_own_tape(layer, x, [&](Tape& /*own*/, Tensor result) { backend().copy(result, y); });
    outer.record(y, [this, &outer, on_own_tape, layer, x](Tensor dy) {
      on_own_tape(layer, x, [&](Tape& own, Tensor result) {
        backend().copy(dy, own.gradient(result));
        own.run_backward();
        if (x) backend().copy(own.gradient(x), outer.gradient(x));
      });
    });
    x = y;
  }
  return x;
}

}  // namespace clearhead
