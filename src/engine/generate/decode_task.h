#pragma once

#include <chrono>
#include <memory>

#include "generate/drafter.h"
#include "generate/job.h"
#include "generate/sampler.h"
#include "generate/task.h"
#include "grammar/constraint.h"
#include "loaded/loaded_model.h"

namespace clearhead {

/// Generates one text: the prefill of its prompt, and then at least one token for each step.
class DecodeTask final : public Task {
 public:
  struct Scoring {
    std::optional<int> top;  ///< If set, tokens are reported, each with so many of the likeliest.
    bool prompt = false;     ///< The prompt's too.
  };

  /// The prompt must fit the context. `source` is what an encoder reads first.
  DecodeTask(const Transformer& model, GenerationJob job, std::span<const int> source,
             Scoring scoring);
  DecodeTask(const LoadedModel& model, GenerationJob job, std::span<const int> source,
             Scoring scoring)
      : DecodeTask(model.transformer, std::move(job), source, scoring) {}
  DecodeTask(const DecodeTask&) = delete;
  DecodeTask& operator=(const DecodeTask&) = delete;

  [[nodiscard]] const Generation& result() const { return text_.result(); }
  [[nodiscard]] std::chrono::steady_clock::time_point first_token_time() const { return began_; }

  [[nodiscard]] Needs needs() const override;
  [[nodiscard]] std::span<const int> tokens() const override { return text_.history(); }
  [[nodiscard]] int pending(const KvCache& cache) const override;
  void allow_drafts(int most) override { allowed_drafts_ = most; }
  void next_sequences(Context& context, KvCache& cache, std::vector<Sequence>& batch) override;
  void receive(Context& context, Tensor rows) override;
  void sample() override;
  std::optional<Report> report() override;

 private:
  /// All that is large. It lives only while the task runs.
  struct Buffers {
    Sampler sampler;
    std::optional<KvCache> source;
    Distribution next;
    std::vector<float> scores;
    std::vector<int> best;
    std::optional<Drafter> drafter;
    std::optional<grammar::Constraint> constraint;
    std::vector<int> step;  ///< The last token, and the guesses after it.
  };

  [[nodiscard]] bool scores_prompt() const {
    return scoring_.prompt && scored_ < job_.prompt.size();
  }
  void report_token(int id);
  void add_drafts(Sequence& sequence);
  /// False if the step must be run again without its guesses.
  bool read_logits(Context& context, Tensor row);
  void pick_token();
  void keep_to_grammar(grammar::Constraint& constraint);
  /// After each token of a step with guesses.
  void check_draft();

  const Transformer& model_;
  GenerationJob job_;
  std::span<const int> source_;
  Scoring scoring_;
  Continuation text_;
  std::unique_ptr<Buffers> buffers_;
  size_t scored_ = 1;
  int allowed_drafts_ = 0;
  KvCache* drafted_cache_ = nullptr;  // Set during a step with guesses,
  size_t checked_ = 0;                // of which so many were right so far.
  bool step_is_over_ = false;
  bool awaits_sampling_ = false;
  Report report_;
  bool has_report_ = false;
  std::chrono::steady_clock::time_point began_;
};

}  // namespace clearhead
