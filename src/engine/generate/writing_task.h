#pragma once

#include <chrono>
#include <memory>

#include "generate/job.h"
#include "generate/logprobs.h"
#include "generate/sampler.h"
#include "generate/task.h"

namespace clearhead {

/// What `generate_tokens` does, a step at a time and without beams.
class WritingTask final : public Task {
 public:
  struct Scoring {
    std::optional<int> top;  ///< If set, tokens are reported, each with so many rivals.
    bool prompt = false;     ///< The prompt's too.
  };

  /// The prompt and `max_tokens` must fit the context. `source` is what an encoder reads first.
  WritingTask(const Transformer& model, GenerationJob job, std::span<const int> source,
              Scoring scoring);
  WritingTask(const WritingTask&) = delete;
  WritingTask& operator=(const WritingTask&) = delete;

  [[nodiscard]] const Generation& result() const { return text_.result(); }
  [[nodiscard]] std::chrono::steady_clock::time_point first_token_time() const { return began_; }

  [[nodiscard]] Needs needs() const override;
  [[nodiscard]] std::span<const int> tokens() const override { return text_.history(); }
  [[nodiscard]] int backlog(const KvCache& cache) const override;
  Sequence unread(Context& context, KvCache& cache) override;
  void receive(Context& context, Tensor rows) override;
  std::optional<Report> report() override;

 private:
  /// All that is large. It lives only while the task runs.
  struct Desk {
    Sampler sampler;
    std::optional<KvCache> source;
    Distribution next;
    std::vector<float> scores;
    std::vector<int> best;
  };

  [[nodiscard]] bool scores_prompt() const {
    return scoring_.prompt && scored_ < job_.prompt.size();
  }
  void note(int id);
  void write_token();

  const Transformer& model_;
  GenerationJob job_;
  std::span<const int> source_;
  Scoring scoring_;
  Continuation text_;
  std::unique_ptr<Desk> desk_;
  size_t scored_ = 1;
  Report news_;
  bool has_news_ = false;
  std::chrono::steady_clock::time_point began_;
};

}  // namespace clearhead
