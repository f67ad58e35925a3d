// Running clean and corrupt prompts, a group at a time, so that memory does not grow with their
// number. Under a causal mask, nothing before a pair's first difference is computed twice.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "circuits/edge_graph.h"
#include "inspect/trial.h"

namespace clearhead {

/// A [rows, width] block for each node or target, one after another.
class Blocks {
 public:
  Blocks() = default;
  Blocks(Arena& arena, int count, int rows, int width)
      : all_(Tensor::dense(arena.floats(size_t{1} * count * rows * width), count * rows, width)),
        rows_(rows) {}

  explicit operator bool() const { return bool(all_); }
  Tensor operator[](int index) const { return all_.slice_rows(index * rows_, rows_); }
  /// Each block as one row.
  [[nodiscard]] Tensor flat() const {
    return Tensor::dense(all_.data, all_.rows / rows_, rows_ * all_.cols);
  }

 private:
  Tensor all_;
  int rows_ = 0;
};

/// One run's probes, as functions. Each gets the rows from the pair's `start` on, and how many of
/// those came in earlier steps.
class RunProbes {
 public:
  using Visit = std::function<void(const Backend&, Tensor values, int first_row)>;

  explicit RunProbes(int start) : start_(start) {}

  void read(HookPoint point, Visit visit);
  void read(HookPoint point, Tensor into);
  void read_gradient(HookPoint point, Visit visit);
  /// `heads` are those that it changes, if the point has any.
  void edit(HookPoint point, Visit visit, std::vector<int> heads = {});
  /// Writes each of these nodes' outputs to its block of `into`, less that of `minus` if it is set.
  void read_outputs(const Transformer& model, const EdgeGraph& graph, std::span<const int> nodes,
                    Blocks into, Blocks minus = {});

  operator std::span<Probe* const>() const { return all_; }

 private:
  void add(std::unique_ptr<Probe> probe);

  int start_;
  std::vector<std::unique_ptr<Probe>> owned_;
  std::vector<Probe*> all_;
};

struct PairRun : PromptPair {
  PairRun(const LoadedModel& loaded, const Transformer& model, const PatchCase& given,
          std::optional<int> position);

  /// A run from `start` on, with these vectors as the first layer's input.
  [[nodiscard]] Fork fork(Tensor embeddings) const { return {0, start, embeddings, &cache}; }

  int start = 0;  ///< All before it is the same in every run.
  int rows = 0;   ///< From there on.
  KvCache cache;
  float clean_metric = 0;
  float corrupt_metric = 0;
};

class PairGroups {
 public:
  /// Checks every case, and runs the start that they all share.
  PairGroups(const LoadedModel& loaded, const std::vector<PatchCase>& cases,
             const EdgeOptions& options);

  [[nodiscard]] const Transformer& model() const { return model_; }
  [[nodiscard]] const EdgeGraph& graph() const { return graph_; }
  [[nodiscard]] size_t cases() const { return cases_.size(); }
  /// Each case's metric, once a `for_each` has ended.
  [[nodiscard]] const std::vector<float>& clean() const { return clean_; }
  [[nodiscard]] const std::vector<float>& corrupt() const { return corrupt_; }

  using Group = std::deque<PairRun>;
  /// Calls `work` on groups of about `rows` rows. The arena is for that call, which takes `blocks`
  /// blocks for each pair.
  void for_each(const char* task, int rows, int blocks, FunctionRef<void(Group&, Arena&)> work);
  /// Runs the clean prompts and then the corrupt ones, each with its probes.
  void run_prompts(Group& group, std::span<const RunProbes> clean,
                   std::span<const RunProbes> corrupt);
  [[nodiscard]] Context& context() { return context_; }

 private:
  const LoadedModel& loaded_;
  const std::vector<PatchCase>& cases_;
  const EdgeOptions& options_;
  EdgeGraph graph_;
  Transformer model_;
  Context context_;
  KvCache shared_start_;
  std::vector<float> clean_;
  std::vector<float> corrupt_;
};

}  // namespace clearhead
