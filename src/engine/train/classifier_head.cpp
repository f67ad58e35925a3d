#include "train/classifier_head.h"

#include <numeric>

#include "adapters/model_tensors.h"
#include "train/fresh_weights.h"

namespace clearhead {

std::string full_tensor_name(const Blueprint& blueprint, Role role, const std::string& name) {
  // BERT's pooler and OPT's projection come before the labels, but belong to the base model.
  const bool is_inside = role < Role::head_hidden || name.starts_with("pooler.") ||
                         name.find("project_out") != std::string::npos;
  return is_inside ? blueprint.prefix + name : name;
}

TensorIndex classifier_tensors(const Json& config, const TensorIndex& base, bool keeps_labels,
                               RandomKey key) {
  const ModelTensors model(config);
  const TensorIndex fresh = fresh_weights(model.blueprint(), key);
  TensorIndex tensors;
  for (const ModelTensors::Tensor& wanted : model.all()) {
    const bool is_head = wanted.role >= Role::head_hidden;
    const StoredTensor* stored = model.stored(wanted, base);
    if (is_head && (stored == nullptr || (wanted.role == Role::head && !keeps_labels)))
      stored = &fresh.at(wanted.name);
    if (stored == nullptr) continue;  // Loading will name it, unless it is optional.
    const std::string name = full_tensor_name(model.blueprint(), wanted.role, wanted.name);
    StoredTensor& tensor = tensors[name] = *stored;
    tensor.name = name;
    if (is_head) tensor.format = Dtype::f32;  // It is trained, whatever the base's dtype.
  }
  return tensors;
}

void score_confusion(Evaluation& evaluation) {
  const std::vector<std::vector<int>>& table = evaluation.confusion;
  double right = 0;
  double rows = 0;
  std::vector<double> scores;
  for (size_t label = 0; label < table.size(); ++label) {
    const double actual = std::accumulate(table[label].begin(), table[label].end(), 0.0);
    double predicted = 0;
    for (const std::vector<int>& row : table) predicted += row[label];
    right += table[label][label];
    rows += actual;
    if (actual + predicted > 0) scores.push_back(2 * table[label][label] / (actual + predicted));
  }
  if (rows == 0) return;
  evaluation.accuracy = right / rows;
  evaluation.f1 =
      std::accumulate(scores.begin(), scores.end(), 0.0) / static_cast<double>(scores.size());
}

void warn_if_guessing(const Evaluation& evaluation, const LoadOptions& options) {
  int right = 0;
  int commonest = 0;
  for (size_t label = 0; label < evaluation.confusion.size(); ++label) {
    const std::vector<int>& row = evaluation.confusion[label];
    right += row[label];
    commonest = std::max(commonest, std::accumulate(row.begin(), row.end(), 0));
  }
  if (commonest == 0 || right > commonest || !options.on_warning) return;
  options.on_warning(
      "the classifier does no better than always answering with the commonest label; try more "
      "`epochs`, a higher `learning_rate`, or more rows");
}

}  // namespace clearhead
