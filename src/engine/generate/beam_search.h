#pragma once

#include "generate/job.h"
#include "generate/logprobs.h"
#include "generate/task.h"

namespace clearhead {

/// Follows several likely continuations at once, as transformers does. The task's cache takes in
/// the prompt, and each beam then has a copy.
class BeamSearch final : public Task {
 public:
  /// `job` must outlive it, and allow one new token or more.
  BeamSearch(const Transformer& model, const GenerationJob& job);

  /// The best beam that finished. If the search was cut short, the best so far.
  [[nodiscard]] Generation result() const;

  [[nodiscard]] Needs needs() const override;
  [[nodiscard]] std::span<const int> tokens() const override { return job_.prompt; }
  [[nodiscard]] int pending(const KvCache& cache) const override;
  void next_sequences(Context& context, KvCache& cache, std::vector<Sequence>& batch) override;
  void receive(Context& context, Tensor rows) override;
  std::optional<Report> report() override;

 private:
  struct Beam {
    Continuation text;
    float score = 0;    ///< The sum of its log-probabilities, after the rules.
    size_t parent = 0;  ///< Among the beams of the step before.
  };

  /// One way to make a beam a token longer.
  struct Extension {
    size_t beam;
    int id;
    float logprob;
    float score;
  };

  void add_extensions(size_t beam);
  void advance();
  void follow_parents();
  [[nodiscard]] float per_length(float score, int length) const;
  [[nodiscard]] bool worth_going_on() const;

  const Transformer& model_;
  const GenerationJob& job_;
  BeamSettings settings_;
  size_t kept_;
  std::vector<Beam> running_;  // Best first, like finished_.
  std::vector<Beam> finished_;
  std::vector<KvCache> caches_;  // One for each running beam, after the first step.
  size_t received_ = 0;          // Beams of this step whose logits have come.
  bool has_report_ = false;
  std::vector<Extension> extensions_;
  Distribution next_;
  std::vector<float> scores_;
  std::vector<int> best_;
};

}  // namespace clearhead
