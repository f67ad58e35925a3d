#include "base/cosine.h"

#include <algorithm>
#include <cmath>

namespace clearhead {

double cosine(std::span<const float> a, std::span<const float> b) {
  double both = 0;
  double a_square = 0;
  double b_square = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    both += double{a[i]} * b[i];
    a_square += double{a[i]} * a[i];
    b_square += double{b[i]} * b[i];
  }
  const double lengths = std::sqrt(a_square * b_square);
  return lengths == 0 ? 0 : std::clamp(both / lengths, -1.0, 1.0);
}

}  // namespace clearhead
