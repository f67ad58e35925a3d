#include "inspect/named_weights.h"

#include <algorithm>
#include <numeric>

#include "base/string_util.h"
#include "base/system.h"
#include "model/weight_list.h"

namespace clearhead {
namespace {

/// Rows [first, first + groups · size) of a matrix. With `transpose`, each group is transposed.
Array copy_rows(const Backend& backend, const Matrix& matrix, int first, int groups, int size,
                bool transpose, std::vector<size_t> shape) {
  constexpr int kRowsAtOnce = 64;
  const size_t cols = matrix.inputs;
  require_memory(sizeof(float) * static_cast<double>(cols) * groups * size, "this weight",
                 "free some memory");
  Array result(std::move(shape));
  for (int row = 0; row < groups * size; row += kRowsAtOnce) {
    std::vector<int> ids(std::min(kRowsAtOnce, groups * size - row));
    std::iota(ids.begin(), ids.end(), first + row);
    const auto count = static_cast<int>(ids.size());
    const std::vector<float> host = rows_to_host(backend, matrix, ids);
    for (size_t col = 0; col < cols; ++col) {
      for (int i = 0; i < count; ++i) {
        const size_t at = row + i;
        result.data()[transpose ? (at / size * cols + col) * size + at % size : at * cols + col] =
            host[i * cols + col];
      }
    }
  }
  return result;
}

class WeightNamer {
 public:
  explicit WeightNamer(const Transformer& model) : model_(model) {}

  std::vector<NamedWeight> list() && {
    Weights weights = model_.weights();
    for (const ListedWeight& weight : list_weights(model_.spec(), weights)) {
      int first = 0;
      for (const ListedWeight::Part& part : weight.parts) {
        const std::string name = place_name(weight.side, weight.layer) + part.name;
        if (weight.table != nullptr) add_table(name, *weight.table);
        if (weight.norm != nullptr) add_norm(name, *weight.norm, part.outputs);
        if (weight.linear != nullptr) add_linear(name, weight, part, first);
        first += part.outputs;
      }
    }
    return std::move(named_);
  }

 private:
  using Shape = std::vector<size_t>;

  void add_table(const std::string& name, const Matrix& table) {
    named_.push_back({name, [table, &backend = model_.backend()] {
                        return copy_rows(backend, table, 0, 1, table.outputs, false,
                                         {size_t(table.outputs), size_t(table.inputs)});
                      }});
  }

  void add_norm(const std::string& name, const NormWeights& weights, int size) {
    named_.push_back({name + ".w", [weights, size, &model = model_] {
                        return Array(
                            {size_t(size)},
                            effective_gain(model.backend(), model.spec().norm, weights, size));
                      }});
    if (weights.bias != nullptr) add_bias(name + ".b", weights.bias, size, {size_t(size)});
  }

  void add_bias(const std::string& name, const float* values, int size, const Shape& shape) {
    named_.push_back({name, [=, &backend = model_.backend()] {
                        return Array(shape, to_host(backend, values, size));
                      }});
  }

  /// [inputs, outputs], with a head axis in front if either is split into heads.
  void add_linear(const std::string& name, const ListedWeight& weight,
                  const ListedWeight::Part& part, int first) {
    const int groups = std::max(part.heads, 1);
    const int size = part.outputs / groups;
    Shape shape = {size_t(weight.inputs / std::max(weight.input_heads, 1)), size_t(size)};
    Shape bias_shape = {size_t(size)};
    if (part.heads > 0) bias_shape.insert(bias_shape.begin(), part.heads);
    if (const int heads = std::max(part.heads, weight.input_heads))
      shape.insert(shape.begin(), heads);

    const LinearWeights linear = *weight.linear;
    named_.push_back({name, [=, &backend = model_.backend()] {
                        return copy_rows(backend, linear.matrix, first, groups, size, true, shape);
                      }});
    add_bias(replace_all(name, ".W", ".b"), linear.bias != nullptr ? linear.bias + first : nullptr,
             part.outputs, bias_shape);
  }

  const Transformer& model_;
  std::vector<NamedWeight> named_;
};

}  // namespace

std::vector<NamedWeight> name_weights(const Transformer& model) {
  return WeightNamer(model).list();
}

}  // namespace clearhead
