#include "families/outliers.h"

#include <cmath>

#include "support/support.h"

namespace clearhead::test {
namespace {

std::vector<int> outliers_in(const std::vector<float>& gains, std::vector<int> known = {}) {
  add_likely_outliers(gains, known);
  return known;
}

TEST(Outliers, AreTheChannelsWithUnusualGains) {
  EXPECT_EQ(outliers_in({1, 1.9F, 0.6F, 1, 1}), std::vector<int>{});
  EXPECT_EQ(outliers_in({1, -17, 0.1F, 1, 1}), (std::vector{2, 1}));
  EXPECT_EQ(outliers_in({1, -17, 0.1F, 1, 1}, {1}), (std::vector{1, 2}));
  EXPECT_EQ(outliers_in({0, 0, 0}), std::vector<int>{});
  EXPECT_EQ(outliers_in({1, NAN, 1}), std::vector{1});
}

TEST(Outliers, AreFewAndTheMostUnusual) {
  std::vector<float> gains(100, 1);
  for (int i = 0; i < 20; ++i) {
    gains[i] = 0.01F * static_cast<float>(i);
    gains[80 + i] = 3 + static_cast<float>(i);
  }
  EXPECT_EQ(outliers_in(gains),
            (std::vector{0, 1, 99, 98, 97, 96, 95, 94, 93, 92, 91, 90, 89, 88}));
  EXPECT_EQ(outliers_in(gains, {50, 51}),
            (std::vector{50, 51, 0, 1, 99, 98, 97, 96, 95, 94, 93, 92, 91, 90}));
}

}  // namespace
}  // namespace clearhead::test
