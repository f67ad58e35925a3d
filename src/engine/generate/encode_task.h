#pragma once

#include <functional>

#include "generate/task.h"
#include "loaded/loaded_model.h"

namespace clearhead {

/// Takes a text through the stack that reads it, as for an embedding or a label.
class EncodeTask final : public Task {
 public:
  /// Gets every token's final vector, on the host. It runs on the scheduler's thread.
  using Finish = std::function<void(Context& context, Tensor vectors)>;

  /// With a `source` for the encoder, the text is the decoder's.
  EncodeTask(const LoadedModel& model, const Sequence& text, Finish finish,
             std::span<const int> source = {});

  [[nodiscard]] Needs needs() const override;
  [[nodiscard]] std::span<const int> tokens() const override { return text_.ids; }
  [[nodiscard]] int pending(const KvCache& /*cache*/) const override {
    return text_.size() + static_cast<int>(source_.size()) - read_;
  }
  void next_sequences(Context& context, KvCache& cache, std::vector<Sequence>& batch) override;
  void receive(Context& context, Tensor rows) override;
  std::optional<Report> report() override;

 private:
  const Transformer& model_;
  Sequence text_;
  std::span<const int> source_;
  std::optional<KvCache> cross_kv_;
  Finish finish_;
  Cuts cuts_;
  int read_ = 0;
  std::vector<float> vectors_;
};

}  // namespace clearhead
