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
            (std::vector{0, 1, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99}));
  EXPECT_EQ(outliers_in(gains, {50, 51}).size(), static_cast<size_t>(kMaxOutliers));
}

}  // namespace
}  // namespace clearhead::test
