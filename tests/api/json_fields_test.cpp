#include "api/json_fields.h"

#include <gtest/gtest.h>

#include <cmath>

namespace clearhead::test {
namespace {

TEST(ResultJson, WritesEnumsNestedStructsAndNulls) {
  const Attribution result{.ids = {5, 6},
                           .tokens = {"a", "\""},
                           .scores = {0.5F, NAN},
                           .answer = Candidate{7, "b", 0.25F},
                           .measure = Measure::logprob,
                           .metric = -1};
  EXPECT_EQ(to_json(result),
            R"({"measure":"logprob","answer":{"id":7,"token":"b","prob":0.25},"metric":-1,)"
            R"("baseline_metric":null,"ids":[5,6],"tokens":["a","\""],"scores":[0.5,null],)"
            R"("source_ids":[],"source_tokens":[],"source_scores":[],"dropped":0})"
            "\n");
}

TEST(ResultJson, OmitsFieldsAtAnyDepthButNoKeyOfAMap) {
  const Gradients result{.answer = Candidate{7, "b", 1}, .kept = {{"ids", Array({1, 2})}}};
  EXPECT_EQ(to_json(result, {"ids", "tokens", "token", "prob", "metric", "dropped"}),
            R"({"answer":{"id":7},"kept":{"ids":[[0,0]]},"gradients":{}})"
            "\n");
}

TEST(EnumNames, LeadBackToTheirValues) {
  EXPECT_EQ(name_of(ErrorKind::network), "network");
  EXPECT_EQ(enum_named<AttributionMethod>("integrated"), AttributionMethod::integrated_gradients);
  EXPECT_EQ(enum_named<Logits>("some"), std::nullopt);
}

}  // namespace
}  // namespace clearhead::test
