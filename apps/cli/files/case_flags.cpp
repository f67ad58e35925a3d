#include "cli/files/case_flags.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/input_error.h"
#include "base/string_util.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {

std::vector<Input> CaseFlags::Tokens::read() const {
  std::vector<Input> tokens(texts.begin(), texts.end());
  for (const int id : ids) tokens.emplace_back(std::vector{id});
  return tokens;
}

void CaseFlags::declare(Flags& flags) {
  flags.group("Input");
  flags.add("--clean", "TEXT", clean_,
            "The prompt that gives the answer; repeat the flags for more cases");
  flags.add("--corrupt", "TEXT", corrupt_,
            "A prompt of equal length that does not give the answer");
  flags.add("--clean-ids", "1,2,3", clean_ids_, "Token ids in place of --clean");
  flags.add("--corrupt-ids", "1,2,3", corrupt_ids_, "Token ids in place of --corrupt");
  flags.add("--pair", "TEXT", pair_, "A second text after each prompt, as a cross-encoder takes");
  flags.add("--answer", "TOKEN", answer_.texts,
            "The metric is this token's logit, or this label's");
  flags.add("--answer-id", "ID", answer_.ids, "The same as a token id");
  flags.add("--foil", "TOKEN", foil_.texts, kFoilFlag.help);
  flags.add("--foil-id", "ID", foil_.ids, "The same as a token id");
  flags.add("--metric", metric_,
            {.help = "What to measure (default logit-diff). logprob takes an answer of several "
                     "tokens, and kl none",
             .choices = "logit-diff|prob-diff|logprob|kl"});
  flags.add("--separator", "CHARACTER", separator_,
            "Split each answer and foil there, into a set of tokens");
  flags.add("--file", "PATH", file_,
            "A table of cases, with the column clean and any of corrupt, answer and foil");
  flags.add_table(reading);
}

// Each column gives what its own flag does not.
void CaseFlags::take_columns(const CaseTable& table, bool with_corrupt) {
  const auto take = [&](const std::string& column, std::vector<std::string>& texts, bool given,
                        bool required) {
    if (given && table.has(column, texts.size() == 1 ? texts[0] : ""))
      notes_.push_back(
          fmt::format("--{0} takes the place of {1}'s {0} column", column, table.name()));
    if (!given && (required || table.has(column))) texts = table.cells(column);
  };
  clean_ = table.cells("clean");
  const auto spaced =
      std::ranges::find_if(clean_, [](const std::string& text) { return text.ends_with(' '); });
  if (spaced != clean_.end()) {
    notes_.push_back(table.place(spaced - clean_.begin()) +
                     ": the prompt ends in a space, which may be a token of its own");
  }
  if (with_corrupt) take("corrupt", corrupt_, !corrupt_.empty() || !corrupt_ids_.empty(), true);
  if (metric_ == Metric::Kind::kl) return;
  take("answer", answer_.texts, !answer_.read().empty(), true);
  if (metric_ == Metric::Kind::logprob) return;
  take("foil", foil_.texts, !foil_.read().empty(), false);
  if (foil_.read().empty() && !table.others().empty()) {
    notes_.push_back(fmt::format(
        "{} has no foil column, so the metric is the answer's {} alone; not used: {}", table.name(),
        metric_ == Metric::Kind::logit_diff ? "logit" : "probability", table.others()));
  }
}

std::vector<Input> CaseFlags::prompts(const std::vector<std::string>& texts,
                                      const std::vector<std::string>& ids) const {
  if (pair_ && !ids.empty()) throw UsageError("--pair goes with texts, not with ids");
  std::vector<Input> inputs;
  inputs.reserve(texts.size() + ids.size());
  for (const std::string& text : texts) inputs.push_back(pair_ ? Input::pair(text, *pair_) : text);
  for (const std::string& list : ids) inputs.emplace_back(parse_ids(list));
  return inputs;
}

std::vector<Input> CaseFlags::as_set(const std::optional<Input>& given) const {
  if (!given) return {};
  if (!separator_ || given->text() == nullptr) return {*given};
  const std::vector<std::string_view> parts = split(*given->text(), separator_->front());
  return {parts.begin(), parts.end()};
}

std::vector<PatchCase> CaseFlags::read(bool with_corrupt) {
  if (file_ && (!clean_.empty() || !clean_ids_.empty()))
    throw UsageError("give --clean or --file, not both");
  if (separator_ && separator_->size() != 1)
    throw UsageError("--separator takes one ASCII character, such as |");
  if (file_) take_columns(table_.emplace(*file_, reading), with_corrupt);
  std::vector<PatchCase> cases;
  for (const Input& input : prompts(clean_, clean_ids_))
    cases.push_back({.clean = input, .target = target});
  const auto deal = [&](const char* flag, const std::vector<Input>& inputs,
                        std::optional<Input> PatchCase::*field) {
    if (inputs.size() > 1 && inputs.size() != cases.size())
      throw UsageError(fmt::format("give one {}, or one for each --clean", flag));
    for (size_t i = 0; !inputs.empty() && i < cases.size(); ++i)
      cases[i].*field = inputs[i % inputs.size()];
  };
  deal("--corrupt", prompts(corrupt_, corrupt_ids_), &PatchCase::corrupt);
  deal("--answer", answer_.read(), &PatchCase::answer);
  deal("--foil", foil_.read(), &PatchCase::foil);
  const bool is_kl = metric_ == Metric::Kind::kl;
  if (cases.empty() || (!cases[0].answer && !is_kl))
    throw UsageError("give a --clean prompt and an --answer");
  if (is_kl && (cases[0].answer || cases[0].foil))
    throw UsageError("--metric kl takes no --answer or --foil");
  for (PatchCase& each : cases)
    each.metric = {metric_, as_set(std::exchange(each.answer, std::nullopt)),
                   as_set(std::exchange(each.foil, std::nullopt))};
  return cases;
}

void CaseFlags::blame(FunctionRef<void()> work) const {
  try {
    work();
  } catch (const InputError& error) {
    if (!table_) throw;
    fail(error.kind(), "{}: {}", table_->place(error.index()), error.cause());
  }
}

void CaseFlags::print_notes() const {
  for (const std::string& text : notes_) note(text);
}

}  // namespace clearhead::cli
