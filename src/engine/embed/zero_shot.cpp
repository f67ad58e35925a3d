#include "embed/zero_shot.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "loaded/head_need.h"

namespace clearhead {

std::vector<std::string> make_hypotheses(const ClassifyOptions& options) {
  const std::string pattern = options.hypothesis_template.value_or("This example is {}.");
  require_utf8(pattern, "the hypothesis template");
  if (pattern.find("{}") == std::string::npos) {
    fail(ErrorKind::invalid_argument,
         R"(`hypothesis_template` needs a {{}} for the label, as in "This text is about {{}}.")");
  }
  std::set<std::string_view> seen;
  std::vector<std::string> hypotheses;
  for (const std::string& label : options.labels) {
    require_utf8(label, "a label");
    if (trim(label).empty())
      fail(ErrorKind::invalid_argument, "`labels` has an empty label; leave it out");
    if (!seen.insert(label).second)
      fail(ErrorKind::invalid_argument, "`labels` has {} twice; give it once", quote(label));
    hypotheses.push_back(replace_all(pattern, "{}", label));
  }
  return hypotheses;
}

ZeroShot::ZeroShot(const HeadSpec& head, const ClassifyOptions& options)
    : labels_(options.labels),
      hypotheses_(make_hypotheses(options)),
      entailment_(find_label(head, "entail").value()) {
  // A softmax over one label would always give 1.
  if (!options.multi_label && labels_.size() > 1) return;
  contradiction_ = head.labels.size() == 2 ? 1 - entailment_ : find_label(head, "contradict");
  if (contradiction_) return;
  fail(ErrorKind::unsupported,
       "a label is scored alone against contradiction, but the model's labels are {}; give two "
       "`labels` or more, without `multi_label`",
       quote(join(head.labels, ", ")));
}

std::vector<Label> ZeroShot::rank(const std::vector<std::vector<float>>& logits) const {
  std::vector<Label> ranked;
  for (size_t i = 0; i < labels_.size(); ++i) {
    const float own = logits[i][entailment_];
    double rivals = 0;  // The softmax's total, over its own term.
    if (contradiction_) {
      rivals = 1 + std::exp(double{logits[i][*contradiction_]} - own);
    } else {
      for (const std::vector<float>& other : logits)
        rivals += std::exp(double{other[entailment_]} - own);
    }
    ranked.push_back({labels_[i], static_cast<float>(1 / rivals), own});
  }
  std::ranges::stable_sort(ranked, std::greater(), &Label::score);
  return ranked;
}

}  // namespace clearhead
