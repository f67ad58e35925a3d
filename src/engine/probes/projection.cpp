#include "probes/projection.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <optional>

#include "base/error.h"

namespace clearhead {
namespace {

/// Gram–Schmidt. A direction that lies in the span of those before it is left out.
std::vector<float> orthonormal_basis(const Array& directions, size_t width) {
  const auto dot = [&](const auto* a, const double* b) {
    return std::inner_product(a, a + width, b, 0.0);
  };
  std::vector<double> basis;
  for (size_t first = 0; first < directions.size(); first += width) {
    std::vector<double> rest(directions.data() + first, directions.data() + first + width);
    const double whole = std::sqrt(dot(rest.data(), rest.data()));
    for (size_t earlier = 0; earlier < basis.size(); earlier += width) {
      const double along = dot(&basis[earlier], rest.data());
      for (size_t i = 0; i < width; ++i) rest[i] -= along * basis[earlier + i];
    }
    if (!std::isfinite(whole) || whole == 0) return {};
    const double length = std::sqrt(dot(rest.data(), rest.data()));
    if (length < 1e-5 * whole) continue;
    for (const double x : rest) basis.push_back(x / length);
  }
  return {basis.begin(), basis.end()};
}

/// x − (x · Uᵀ) · U
class Projection final : public RegionProbe {
 public:
  Projection(Region chosen, std::vector<float> basis)
      : RegionProbe(std::move(chosen)), basis_(std::move(basis)) {}

  [[nodiscard]] bool edits() const override { return true; }

  void visit(const Operations& operations, const Slice& slice) override {
    if (!arena_) pack(operations.backend());
    std::optional<ArenaScope> scope;
    if (operations.tape() == nullptr) scope.emplace(operations.arena());
    for (const Region::Stretch stretch : region().stretches(slice)) {
      for (int rank = 0; rank < region().heads(); ++rank) {
        const Tensor x = region().block(slice, stretch, rank);
        const Tensor along = operations.linear(x, {onto_}, {.scale = -1});
        operations.edit(x, {EditKind::add, operations.linear(along, {back_})});
      }
    }
  }

 private:
  void pack(const Backend& backend) {
    const int width = region().width();
    const Tensor rows =
        Tensor::dense(basis_.data(), static_cast<int>(basis_.size()) / width, width);
    arena_.emplace(backend.make_arena());
    onto_ = pack_rows(backend, rows, false, *arena_);
    back_ = pack_rows(backend, rows, true, *arena_);
  }

  std::vector<float> basis_;
  std::optional<Arena> arena_;
  Matrix onto_;
  Matrix back_;
};

}  // namespace

std::unique_ptr<Probe> make_projection(Region region, const Array& directions) {
  const std::string name = region.point().name();
  if (region.point().is_grid() || !region.where().indices.empty())
    fail(ErrorKind::invalid_argument,
         "project_out needs whole vectors, which that part of {} is not", name);
  const std::vector<size_t>& shape = directions.shape();
  const auto width = static_cast<size_t>(region.width());
  if (shape.empty() || shape.size() > 2 || shape.back() != width) {
    fail(ErrorKind::invalid_argument,
         "the direction has shape [{0}], but {1} needs [{2}] or [n, {2}]", fmt::join(shape, ", "),
         name, width);
  }
  std::vector<float> basis = orthonormal_basis(directions, width);
  if (basis.empty())
    fail(ErrorKind::invalid_argument, "a direction to project out of {} is zero or not finite",
         name);
  return std::make_unique<Projection>(std::move(region), std::move(basis));
}

}  // namespace clearhead
