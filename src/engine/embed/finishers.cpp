#include "embed/finishers.h"

namespace clearhead {

EncodeTask::Finish finish_embedding(const LoadedModel& model, int prompt_tokens,
                                    std::span<float> out) {
  return
      [&embedder = model.embedder.require(), prompt_tokens, out](Context& context, Tensor vectors) {
        std::vector<float> pooled(embedder.pooled_width(vectors.cols));
        embedder.pool(vectors, prompt_tokens, pooled.data());
        const Tensor start = Tensor::dense(out.data(), 1, static_cast<int>(out.size()));
        embedder.finish(context, Tensor::dense(pooled.data(), 1, static_cast<int>(pooled.size())),
                        start);
        if (start.cols < embedder.final_width(vectors.cols) && embedder.normalizes())
          normalize_rows(start);
      };
}

EncodeTask::Finish finish_classifier(const LoadedModel& model, int first, Distribution& out) {
  return [&transformer = model.transformer, first, &out](Context& context, Tensor vectors) {
    const ArenaScope scope(context.arena);
    const Tensor read = context.arena.tensor(vectors.rows - first, vectors.cols);
    transformer.backend().copy(vectors.slice_rows(first, read.rows), read);
    out.compute(transformer, context, transformer.pool(context, read));
  };
}

}  // namespace clearhead
