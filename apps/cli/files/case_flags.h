// The input of `patch` and `circuit`: prompts and their metric, from flags or from a table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "cli/files/case_table.h"
#include "cli/flags.h"

namespace clearhead::cli {

class CaseFlags {
 public:
  std::optional<Input> target;
  TextOptions reading;

  /// Under the heading Input, which stays open.
  void declare(Flags& flags);
  /// Call it before loading a model. There is at least one.
  std::vector<PatchCase> read(bool with_corrupt);
  /// Each with the --pair, if there is one.
  [[nodiscard]] std::vector<Input> prompts(const std::vector<std::string>& texts,
                                           const std::vector<std::string>& ids) const;
  /// Null unless there is a file.
  [[nodiscard]] const CaseTable* table() const { return table_ ? &*table_ : nullptr; }
  /// Runs `work`, and names the table's line in an error that is about one case.
  void blame(FunctionRef<void()> work) const;
  /// What the user may not have expected of the table.
  void print_notes() const;

 private:
  /// The cases' answers or foils, as texts or as ids.
  struct Tokens {
    std::vector<std::string> texts;
    std::vector<int> ids;

    [[nodiscard]] std::vector<Input> read() const;
  };

  void take_columns(const CaseTable& table, bool with_corrupt);
  [[nodiscard]] std::vector<Input> as_set(const std::optional<Input>& given) const;

  std::vector<std::string> clean_;
  std::vector<std::string> corrupt_;
  std::vector<std::string> clean_ids_;
  std::vector<std::string> corrupt_ids_;
  Tokens answer_;
  Tokens foil_;
  Metric::Kind metric_ = Metric::Kind::logit_diff;
  std::optional<std::string> separator_;
  std::optional<std::string> pair_;
  std::optional<std::string> file_;
  std::optional<CaseTable> table_;
  std::vector<std::string> notes_;
};

}  // namespace clearhead::cli
