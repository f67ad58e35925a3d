#include "train/parameters.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "families/loader.h"
#include "families/stored_rows.h"

namespace clearhead {
namespace {

bool is_learned(const Spec& spec, const Slot& slot, Parameters::Rules rules) {
  if (slot.role == Role::positions && spec.positions.kind == PositionKind::sinusoidal) return false;
  return slot.layout != Layout::buffer &&
         (rules.learns_biases || !slot.parts[0].name.ends_with(".bias"));
}

float* floats_of(const Buffer& buffer) { return reinterpret_cast<float*>(buffer.get()); }

}  // namespace

Matrix Parameters::Parameter::matrix(Set set) const {
  Matrix matrix = *slot.matrix;
  matrix.data = sets[set];
  return matrix;
}

Parameters::Parameters(const Transformer& model, const Blueprint& blueprint,
                       const TensorIndex& tensors, Rules rules)
    : backend_(model.backend()), weights_(model.weights()) {
  for (const Slot& slot : stored_slots(blueprint, tensors, weights_))
    add(slot, is_learned(model.spec(), slot, rules));
  allocate(rules.fixed_token);
}

Parameters::Parameters(const Backend& backend, const std::vector<Slot>& slots) : backend_(backend) {
  for (const Slot& slot : slots) add(slot, true);
  allocate(-1);
}

void Parameters::add(const Slot& slot, bool learned) {
  constexpr size_t kLineFloats = 16;
  const bool is_matrix = slot.matrix != nullptr;
  const void* own = is_matrix ? slot.matrix->data : *slot.vector;
  const size_t size = is_matrix ? backend_.backward().floats_in(*slot.matrix) : count_rows(slot);
  all_.push_back(
      {slot, size, learned, learned_floats_, {static_cast<float*>(const_cast<void*>(own))}});
  if (learned) learned_floats_ += round_up(size, kLineFloats);
}

void Parameters::allocate(int fixed_token) {
  for (const Set set : {kGradients, kMeans, kSquares})
    buffers_[set] = backend_.allocate(sizeof(float) * learned_floats_);
  for (Parameter& parameter : all_) {
    if (!parameter.learned) continue;
    for (const Set set : {kGradients, kMeans, kSquares})
      parameter.sets[set] = floats_of(buffers_[set]) + parameter.offset;
    if (parameter.slot.matrix == nullptr) {
      places_.vectors[parameter.sets[kWeights]] = parameter.sets[kGradients];
      continue;
    }
    WeightGradients::OfMatrix& place =
        places_.matrices[parameter.sets[kWeights]] = {parameter.matrix(kGradients)};
    if (parameter.slot.role == Role::tokens) place.fixed_row = fixed_token;
  }
}

void Parameters::forget_gradients() {
  for (auto& entry : places_.matrices) entry.second.written = false;
  for (const Parameter& parameter : all_) {
    if (parameter.learned && parameter.slot.matrix == nullptr)
      backend_.backward().clear(
          Tensor::dense(parameter.sets[kGradients], 1, static_cast<int>(parameter.size)));
  }
}

std::span<float> Parameters::gradients() {
  for (auto& [weights, place] : places_.matrices) {
    if (!std::exchange(place.written, true)) backend_.backward().clear_matrix(place.twin);
  }
  return {floats_of(buffers_[kGradients]), learned_floats_};
}

void Parameters::update(AdamStep step) {
  const float decay = step.weight_decay;
  for (const auto& [slot, size, learned, offset, sets] : all_) {
    step.weight_decay = slot.matrix != nullptr ? decay : 0;
    if (learned)
      backend_.backward().adamw(
          {{sets[kWeights], size}, sets[kGradients], sets[kMeans], sets[kSquares]}, step);
  }
}

void Parameters::list(Set set, const std::string& prefix, SafetensorsWriter::Shapes& shapes) const {
  for (const Parameter& parameter : all_) {
    if (parameter.sets[set] == nullptr) continue;
    for (const Wanted& part : parameter.slot.parts) {
      // Several parameters may share a tensor.
      if (part.first_row == 0) shapes.emplace_back(prefix + part.name, part.shape);
    }
  }
}

void Parameters::copy_stored_rows(const Parameter& parameter, Set set, std::span<const int> rows,
                                  std::vector<float>& into) const {
  into.clear();
  if (parameter.slot.matrix == nullptr) {
    const std::vector<float> all =
        to_host(backend_, parameter.sets[set], static_cast<int>(parameter.size));
    for (const int row : rows) into.push_back(all[row]);
    return;
  }
  const Matrix matrix = parameter.matrix(set);
  const bool transposed = parameter.slot.layout == Layout::in_out;
  std::vector<int> outputs(rows.begin(), rows.end());
  if (transposed) {
    outputs.resize(matrix.outputs);
    std::iota(outputs.begin(), outputs.end(), 0);
  }
  into = rows_to_host(backend_, matrix, outputs);
  if (!transposed) return;
  std::vector<float> columns;
  columns.reserve(rows.size() * outputs.size());
  for (const int row : rows) {
    for (const int output : outputs)
      columns.push_back(into[size_t{1} * output * matrix.inputs + row]);
  }
  into = std::move(columns);
}

void Parameters::write(Set set, const std::string& prefix, SafetensorsWriter& file) const {
  for_each_run(set, [&](const std::string& name, uint64_t first, std::span<const float> values) {
    file.write(prefix + name, first, values);
  });
}

TensorIndex Parameters::tensors(Set set) const {
  SafetensorsWriter::Shapes shapes;
  list(set, "", shapes);
  const auto values = std::make_shared<std::map<std::string, std::vector<float>>>();
  TensorIndex index;
  for (const auto& [name, shape] : shapes) {
    std::vector<float>& own = (*values)[name];
    own.resize(std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()));
    index[name] = {name, "F32", shape, own.size()};
    index[name].invent = [values, data = own.data()](uint64_t i) { return data[i]; };
  }
  for_each_run(set, [&](const std::string& name, uint64_t first, std::span<const float> run) {
    std::ranges::copy(run, &values->at(name)[first]);
  });
  return index;
}

void Parameters::for_each_run(
    Set set, FunctionRef<void(const std::string&, uint64_t, std::span<const float>)> take) const {
  constexpr int kRowsAtOnce = 4096;
  std::vector<float> values;
  for (const Parameter& parameter : all_) {
    if (parameter.sets[set] == nullptr) continue;
    const Slot& slot = parameter.slot;
    std::vector<int> order(count_rows(slot));
    for (int row = 0; row < std::ssize(order); ++row) order[stored_row(slot, row)] = row;
    std::span<const int> rest = order;
    for (const Wanted& part : slot.parts) {
      uint64_t written = part.first_row * part.cols;
      for (int left = static_cast<int>(part.rows); left > 0; left -= kRowsAtOnce) {
        const auto count = static_cast<size_t>(std::min(left, kRowsAtOnce));
        copy_stored_rows(parameter, set, rest.first(count), values);
        take(part.name, written, values);
        written += values.size();
        rest = rest.subspan(count);
      }
    }
  }
}

void Parameters::read(Set set, const std::string& prefix, const TensorIndex& tensors,
                      const std::string& source) {
  Arena arena = backend_.make_arena();
  for (const Parameter& parameter : all_) {
    if (parameter.sets[set] == nullptr) continue;
    const Slot& slot = parameter.slot;
    Parts parts;
    for (const Wanted& part : slot.parts) {
      const auto found = tensors.find(prefix + part.name);
      if (found == tensors.end() || found->second.shape != part.shape)
        fail(ErrorKind::bad_file, "{} lacks the tensor {}{}, of shape {}", source, prefix,
             part.name, format_shape(part.shape));
      parts.push_back(&found->second);
    }
    const ArenaScope scope(arena);
    const void* packed = slot.matrix != nullptr
                             ? backend_.pack(matrix_source(slot, parts), arena).data
                             : upload(read_vector(slot, parts), backend_, arena);
    std::copy_n(static_cast<const float*>(packed), parameter.size, parameter.sets[set]);
  }
}

}  // namespace clearhead
