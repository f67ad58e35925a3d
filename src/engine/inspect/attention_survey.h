#pragma once

#include <deque>
#include <vector>

#include "clearhead/attention.hpp"
#include "model/hooks.h"

namespace clearhead {

/// Fills in an Attention while the patterns stream past, one head at a time, so that a summary of
/// a long text never needs them all at once.
class AttentionSurvey {
 public:
  /// `result` must hold the kind, ids, layers, heads, sinks and targets, and a Focus for each
  /// chosen word. With no Focus, the whole text becomes one.
  AttentionSurvey(Attention& result, Side side, bool keep_weights);
  AttentionSurvey(const AttentionSurvey&) = delete;
  AttentionSurvey& operator=(const AttentionSurvey&) = delete;
  ~AttentionSurvey() = default;

  [[nodiscard]] const std::vector<Probe*>& probes() const { return probes_; }
  /// Ranks the heads, once the run is over.
  void finish();

 private:
  class LayerProbe final : public Probe {
   public:
    LayerProbe(HookPoint point, AttentionSurvey& survey, size_t layer)
        : Probe(point), survey_(survey), layer_(layer) {}
    [[nodiscard]] bool wants_head(int head) const override;
    [[nodiscard]] bool wants_position(int position) const override;
    void visit(const Operations& operations, const Slice& slice) override;

   private:
    AttentionSurvey& survey_;
    size_t layer_;
  };

  struct Extent {
    int queries;
    int keys;
    bool keep_weights;
  };

  struct Tally {
    HeadLink link;
    float strongest = -1;
    int queries = 0;
  };

  /// `layer` and `head` count among the kept ones.
  void add_row(size_t layer, size_t head, int query, const float* weights);
  void add_link(Tally& tally, int query, const float* weights) const;

  Attention& result_;
  Extent extent_;
  bool whole_text_;
  std::vector<int> focus_of_;  // For each query, its Focus or −1.
  std::vector<bool> is_sink_;
  std::vector<std::vector<Tally>> tallies_;  // [focus][layer · heads + head]
  std::vector<float> host_rows_;
  std::deque<LayerProbe> layers_;
  std::vector<Probe*> probes_;
};

}  // namespace clearhead
