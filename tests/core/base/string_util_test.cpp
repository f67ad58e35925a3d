#include "base/string_util.h"

#include <cmath>
#include <limits>

#include "support/support.h"

namespace clearhead::test {
namespace {

TEST(ParseNumber, RoundsAsTheCompilerDoes) {
  EXPECT_EQ(parse_number("0.1"), 0.1);
  EXPECT_EQ(parse_number("+.5e-3"), .5e-3);
  EXPECT_EQ(parse_number("-12."), -12.);
  EXPECT_EQ(parse_number("0.00e19"), 0.0);
  EXPECT_EQ(parse_number("9007199254740993"), 9007199254740992.0);  // A tie goes to even.
  EXPECT_EQ(parse_number("1.7976931348623157e308"), std::numeric_limits<double>::max());
  EXPECT_EQ(parse_number("5e-324"), std::numeric_limits<double>::denorm_min());
}

TEST(ParseNumber, RefusesWhatADoubleCannotHoldAndAnyOtherText) {
  for (const char* text :
       {"1e999", "-1e999", "1e-999", "", "+", "+-1", " 1", "1 ", "1,5", "0x10"}) {
    EXPECT_EQ(parse_double(text), std::nullopt) << text;
  }
}

TEST(ParseNumber, OnlyParseDoubleReadsInfinityAndNaN) {
  EXPECT_EQ(parse_double("-inf"), -std::numeric_limits<double>::infinity());
  EXPECT_TRUE(std::isnan(parse_double("nan").value_or(0)));
  EXPECT_EQ(parse_number("inf"), std::nullopt);
  EXPECT_EQ(parse_number("nan"), std::nullopt);
}

}  // namespace
}  // namespace clearhead::test
