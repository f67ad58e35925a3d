#pragma once

#include <map>
#include <string>
#include <vector>

#include "clearhead/interpretation.hpp"
#include "inspect/logit_sum.h"

namespace clearhead {

/// The metric is a sum of parts only if the stream is one, and the head reads it directly.
bool has_direct_shares(const Spec& spec);
/// The hook points that `direct_shares` reads, at one position.
std::vector<Hook> direct_share_hooks(const Spec& spec, int position);
/// Splits `total`, the metric at that position, among the parts that wrote to the stream.
DirectShares direct_shares(const Transformer& model, const LogitSum& metric, float total,
                           const std::map<std::string, Array>& kept);

}  // namespace clearhead
