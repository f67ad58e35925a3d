#include "view/training_view.h"

#include <chrono>
#include <cmath>

#include "base/error.h"
#include "base/string_util.h"
#include "train/run_folder.h"
#include "view/answer.h"
#include "view/page.h"

namespace clearhead::viewer {
namespace {

constexpr size_t kMostWeights = 2'000'000;  // In one snapshot's patterns.
constexpr int kShownRun = 12;
constexpr uint64_t kLargestLog = 2'000'000'000;

/// The training loss, averaged into a few hundred points, and every evaluation.
void write_log(Answer& out, const std::string& path) {
  constexpr size_t kPoints = 400;
  const std::string text = read_file(path, kLargestLog);
  std::vector<std::string_view> lines = split(text, '\n');
  lines.pop_back();  // It is empty, or still being written.
  std::vector<std::pair<int, double>> losses;
  out.key("evaluations").open('[');
  for (const std::string_view line : lines) {
    const Json row = Json::parse(line, path);
    if (row["loss"].present()) losses.emplace_back(row["step"].as_int(), row["loss"].as_number());
    if (row["sample"].exists()) out.literal(row.dump());
  }
  out.close(']');
  const size_t each = losses.size() / kPoints + 1;
  out.key("losses").open('[');
  for (size_t first = 0; first < losses.size(); first += each) {
    const auto run = std::span(losses).subspan(first, std::min(each, losses.size() - first));
    double sum = 0;
    for (const auto& [step, loss] : run) sum += loss;
    out.value(std::vector<float>{static_cast<float>(run.back().first),
                                 static_cast<float>(sum / static_cast<double>(run.size()))});
  }
  out.close(']');
}

}  // namespace

TrainingView::TrainingView(std::string folder, std::optional<Input> text, LoadOptions options)
    : folder_(std::move(folder)), text_(std::move(text)), options_(std::move(options)) {
  if (is_file(run_log_path(folder_))) return;
  fail(ErrorKind::not_found, "{} holds no training run; give the folder that training wrote",
       folder_);
}

std::string TrainingView::describe_snapshot(int step, const std::string& path) const {
  const Model model = load(path, options_);
  const HeadScores scores = model.heads();
  const int run = std::min(kShownRun, static_cast<int>(scores.ids.size()) / 2 - 1);
  const Input text = text_ ? *text_ : Input(model.heads({.length = std::max(run, 2)}).ids);
  const Attention attention = model.attend(text);
  if (attention.weights.size() > kMostWeights) {
    fail(ErrorKind::too_large,
         "{} tokens are too many to show for every head at every step; give a shorter text",
         attention.ids.size());
  }
  std::string json;
  Answer out(json, Packing::compact);
  out.field("step", step);
  out.field("tokens", attention.tokens);
  out.field("previous", scores.previous_token);
  out.field("induction", scores.induction);
  out.numbers("patterns", all_of(attention.weights));
  out.finish();
  return json;
}

std::string TrainingView::figure(int after, double seconds) const {
  const std::lock_guard lock(mutex_);
  const auto start = std::chrono::steady_clock::now();
  std::string json;
  Answer out(json, Packing::compact);
  out.field("kind", "training");
  out.field("name", folder_);
  out.field("repeats", !text_);
  // A snapshot is kept after its evaluation is logged, so the log is read second.
  const std::vector<std::pair<int, std::string>> snapshots = find_snapshots(folder_);
  write_log(out, run_log_path(folder_));
  out.key("snapshots").open('[');
  for (const auto& [step, path] : snapshots) {
    if (step <= after) continue;
    out.literal(trim(describe_snapshot(step, path)));
    if (std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() > seconds)
      break;
  }
  out.close(']');
  out.finish();
  return json;
}

std::string TrainingView::page(bool live) const {
  const std::string first = figure(-1, live ? 0 : HUGE_VAL);
  return assemble_page(fmt::format(R"({{"figures":[{{"live":{},{}]}})", live, first.substr(1)));
}

}  // namespace clearhead::viewer

namespace clearhead {

std::string view_training(const std::string& folder, const std::optional<Input>& text,
                          const LoadOptions& options) {
  return viewer::TrainingView(folder, text, options).page(false);
}

}  // namespace clearhead
