#include "inspect/attention_survey.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/system.h"

namespace clearhead {

AttentionSurvey::AttentionSurvey(Attention& result, Side side, bool keep_weights)
    : result_(result),
      extent_{static_cast<int>(result.ids.size()), static_cast<int>(result.key_ids.size()),
              keep_weights},
      whole_text_(result.focus.empty()),
      focus_of_(extent_.queries, -1),
      is_sink_(extent_.keys) {
  const size_t layers = result.layers.size();
  const size_t heads = result.heads.size();
  const auto queries = static_cast<size_t>(extent_.queries);
  const auto keys = static_cast<size_t>(extent_.keys);
  const size_t grids = (keep_weights ? layers * heads : 0) + (whole_text_ ? 3 : 0);
  require_memory(sizeof(float) * static_cast<double>(grids) * extent_.queries * extent_.keys,
                 "this text's attention",
                 "choose a `layer`, a `head` or a `token`, or a shorter text");
  if (keep_weights) result.weights = Array({layers, heads, queries, keys});
  if (whole_text_) {
    result.mean = Array({queries, keys});
    std::vector<int>& all = result.focus.emplace_back().positions;
    all.resize(queries);
    std::iota(all.begin(), all.end(), 0);
  }
  for (const int sink : result.sinks) is_sink_[sink] = true;
  for (size_t i = 0; i < result.focus.size(); ++i) {
    result.focus[i].by_layer = Array({layers, keys});
    for (const int position : result.focus[i].positions) focus_of_[position] = static_cast<int>(i);
  }
  tallies_.assign(result.focus.size(), std::vector<Tally>(layers * heads));
  for (size_t i = 0; i < layers; ++i) {
    const HookPoint point{result.layers[i],
                          result.kind == AttentionKind::cross ? Module::cross_attn : Module::attn,
                          Site::pattern, side};
    probes_.push_back(&layers_.emplace_back(point, *this, i));
  }
}

bool AttentionSurvey::LayerProbe::wants_head(int head) const {
  return std::ranges::count(survey_.result_.heads, head) > 0;
}

bool AttentionSurvey::LayerProbe::wants_position(int position) const {
  return survey_.extent_.keep_weights || survey_.focus_of_[position] >= 0;
}

void AttentionSurvey::LayerProbe::visit(const Operations& operations, const Slice& slice) {
  const Backend& backend = operations.backend();
  const std::vector<int>& heads = survey_.result_.heads;
  const auto head = static_cast<size_t>(std::ranges::find(heads, slice.head) - heads.begin());
  const int keys = survey_.extent_.keys;
  survey_.host_rows_.assign(static_cast<size_t>(slice.values.rows) * keys, 0);
  const Tensor rows = Tensor::dense(survey_.host_rows_.data(), slice.values.rows, keys);
  backend.copy(slice.values, rows);
  for (int i = 0; i < rows.rows; ++i) {
    require_finite(rows.row(i)[0]);  // One NaN among the scores spreads over the whole row.
    survey_.add_row(layer_, head, slice.first_position + i, rows.row(i));
  }
}

void AttentionSurvey::add_row(size_t layer, size_t head, int query, const float* weights) {
  const auto keys = static_cast<size_t>(extent_.keys);
  const size_t heads = result_.heads.size();
  const auto add_share = [&](float* to, size_t sharers) {
    const float share = 1 / static_cast<float>(sharers);
    for (size_t key = 0; key < keys; ++key) to[key] += weights[key] * share;
  };
  if (extent_.keep_weights) {
    const size_t row = (layer * heads + head) * extent_.queries + query;
    std::copy_n(weights, keys, result_.weights.data() + row * keys);
  }
  if (whole_text_) add_share(result_.mean.data() + query * keys, result_.layers.size() * heads);
  if (focus_of_[query] < 0) return;
  Focus& focus = result_.focus[focus_of_[query]];
  add_share(focus.by_layer.data() + layer * keys, heads * focus.positions.size());
  add_link(tallies_[focus_of_[query]][layer * heads + head], query, weights);
}

void AttentionSurvey::add_link(Tally& tally, int query, const float* weights) const {
  const auto is_own = [&](int key) {
    if (result_.kind == AttentionKind::cross) return false;
    return whole_text_ ? key == query : focus_of_[key] == focus_of_[query];
  };
  const int visible = result_.kind == AttentionKind::decoder ? query + 1 : extent_.keys;
  int favourite = -1;
  float total = 0;
  const auto consider = [&](int key) {
    if (favourite < 0 || weights[key] > weights[favourite]) favourite = key;
    total += weights[key];
  };
  if (result_.targets.empty()) {
    for (int key = 0; key < visible; ++key) {
      if (!is_sink_[key] && !is_own(key)) consider(key);
    }
  } else {
    for (const int key : result_.targets) {
      if (key < visible && !(whole_text_ && is_own(key))) consider(key);
    }
  }
  if (favourite < 0) return;
  tally.link.weight += result_.targets.empty() ? weights[favourite] : total;
  ++tally.queries;
  if (weights[favourite] > tally.strongest) {
    tally.strongest = weights[favourite];
    tally.link.query = query;
    tally.link.key = favourite;
  }
}

void AttentionSurvey::finish() {
  const size_t heads = result_.heads.size();
  for (size_t i = 0; i < result_.focus.size(); ++i) {
    std::vector<HeadLink>& ranking = result_.focus[i].heads;
    for (size_t slot = 0; slot < tallies_[i].size(); ++slot) {
      const Tally& tally = tallies_[i][slot];
      if (tally.queries == 0) continue;
      ranking.push_back({result_.layers[slot / heads], result_.heads[slot % heads],
                         tally.link.weight / static_cast<float>(tally.queries), tally.link.query,
                         tally.link.key});
    }
    std::ranges::stable_sort(ranking, std::greater(), &HeadLink::weight);
  }
}

}  // namespace clearhead
