#include "train/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numbers>

#include "base/error.h"
#include "base/string_util.h"
#include "base/tensor.h"
#include "train/lesson.h"

namespace clearhead {
namespace {

constexpr double kMany = 1e9;

enum class Bearing {
  architecture,  ///< A checkpoint that is fine-tuned has settled it.
  result,
  none,  ///< It may change when a run is resumed.
};

/// Calls visit(name, member, bearing). Saved runs know the settings by these names.
template <typename Visit>
void for_each_setting(const Visit& visit) {
  using T = TrainOptions;
  using enum Bearing;
  visit("model", &T::model, result);
  visit("preset", &T::preset, architecture);
  visit("family", &T::family, architecture);
  visit("tokenizer", &T::tokenizer, architecture);
  visit("layers", &T::layers, architecture);
  visit("heads", &T::heads, architecture);
  visit("kv_heads", &T::kv_heads, architecture);
  visit("width", &T::width, architecture);
  visit("mlp_width", &T::mlp_width, architecture);
  visit("norm", &T::norm, architecture);
  visit("positions", &T::positions, architecture);
  visit("mask", &T::mask, architecture);
  visit("residuals", &T::residuals, architecture);
  visit("bias", &T::bias, architecture);
  visit("context", &T::context, result);
  visit("steps", &T::steps, result);
  visit("batch", &T::batch, result);
  visit("accumulate", &T::accumulate, result);
  visit("learning_rate", &T::learning_rate, result);
  visit("final_learning_rate", &T::final_learning_rate, result);
  visit("warmup", &T::warmup, result);
  visit("beta1", &T::beta1, result);
  visit("beta2", &T::beta2, result);
  visit("weight_decay", &T::weight_decay, result);
  visit("clip", &T::clip, result);
  visit("dropout", &T::dropout, result);
  visit("held_out", &T::held_out, result);
  visit("seed", &T::seed, result);
  visit("column", &T::column, result);
  visit("target_column", &T::target_column, result);
  visit("epochs", &T::epochs, result);
  visit("label_column", &T::label_column, result);
  visit("pair_column", &T::pair_column, result);
  visit("messages_column", &T::messages_column, result);
  visit("lora", &T::lora, result);
  visit("lora_alpha", &T::lora_alpha, result);
  visit("merge", &T::merge, result);
  visit("dtype", &T::dtype, result);
  visit("snapshots", &T::snapshots, result);
  visit("lesson", &T::lesson, result);
  visit("recompute", &T::recompute, none);
  visit("eval_every", &T::eval_every, none);
  visit("save_every", &T::save_every, none);
}

template <typename Value>
std::string setting_text(const std::optional<Value>& value) {
  if (!value) return "not set";
  if constexpr (std::is_same_v<Value, std::string>) return json_string(*value);
  return fmt::format("{}", *value);
}

void read_setting(const Json& json, int& value) { value = json.as_int(); }
void read_setting(const Json& json, uint64_t& value) { value = json.as_uint64(); }
void read_setting(const Json& json, double& value) { value = json.as_number(); }
void read_setting(const Json& json, bool& value) { value = json.as_bool(); }
void read_setting(const Json& json, std::string& value) { value = json.as_string(); }

void fill_gaps(TrainOptions& settings, const TrainOptions& defaults) {
  for_each_setting([&](const char* /*name*/, auto member, Bearing /*bearing*/) {
    if (!(settings.*member)) settings.*member = defaults.*member;
  });
}

const TrainOptions& pick(const char* what, const std::string& name,
                         const std::map<std::string, TrainOptions>& known) {
  if (const auto found = known.find(name); found != known.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const auto& entry : known) names.push_back(entry.first);
  fail(ErrorKind::invalid_argument, "there is no {} {}; there are {}", what, quote(name),
       join(names, ", "));
}

/// The first two are nanoGPT's recipes for characters, on a CPU and on a GPU.
const std::map<std::string, TrainOptions>& presets() {
  static const std::map<std::string, TrainOptions> all = {
      {"tiny",
       {.layers = 4,
        .heads = 4,
        .width = 128,
        .context = 64,
        .steps = 2000,
        .batch = 12,
        .learning_rate = 1e-3}},
      {"small",
       {.layers = 6,
        .heads = 6,
        .width = 384,
        .context = 256,
        .steps = 5000,
        .batch = 64,
        .learning_rate = 1e-3,
        .dropout = 0.2}},
      {"gpt2",
       {.layers = 12,
        .heads = 12,
        .width = 768,
        .context = 1024,
        .steps = 5000,
        .batch = 4,
        .learning_rate = 6e-4,
        .beta2 = 0.95}},
  };
  return all;
}

template <typename Number>
void require_range(const char* name, Number value, double least, double most) {
  if (value >= least && value <= most) return;
  fail(ErrorKind::invalid_argument, "{} is {}, but must be from {} to {}", name, value, least,
       most);
}

void require_choice(const char* name, const std::string& value,
                    const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, value) > 0) return;
  fail(ErrorKind::invalid_argument, "{} is {}, but must be one of {}", name, quote(value),
       join(choices, ", "));
}

void complete_architecture(TrainOptions& s) {
  if (s.lesson) fill_gaps(s, lesson_settings());
  fill_gaps(s, {.preset = "tiny", .family = "gpt2", .mask = true, .residuals = true});
  fill_gaps(s, pick("preset", *s.preset, presets()));
  fill_gaps(s, family_settings(*s.family));
  require_range("layers", *s.layers, 1, 1024);
  require_range("heads", *s.heads, 1, 1024);
  require_range("width", *s.width, 1, 1 << 16);
  // A gated network has three matrices, so it is narrower.
  fill_gaps(s, {.kv_heads = s.heads,
                .mlp_width = *s.family == "llama" ? (*s.width + 5) / 6 * 16 : 4 * *s.width});
  require_range("mlp_width", *s.mlp_width, 1, 1 << 18);
  require_range("kv_heads", *s.kv_heads, 1, *s.heads);
  require_choice("norm", *s.norm, {"before", "after", "none"});
  require_choice("positions", *s.positions,
                 {"learned", "sinusoidal", "rotary", "relative", "none"});

  if (*s.width % *s.heads != 0)
    fail(ErrorKind::invalid_argument, "the {} heads do not divide the width, {}", *s.heads,
         *s.width);
  require_range("the width of a head", *s.width / *s.heads, 1, 512);
  if (*s.heads % *s.kv_heads != 0)
    fail(ErrorKind::invalid_argument, "the {} kv_heads do not divide the {} heads", *s.kv_heads,
         *s.heads);
  if (s.kv_heads != s.heads && *s.family != "llama")
    fail(ErrorKind::invalid_argument, "only the llama family shares keys and values among heads");
  if ((*s.positions == "rotary" || *s.family == "llama") && *s.width / *s.heads % 2 != 0)
    fail(ErrorKind::invalid_argument, "rotary positions turn pairs, but a head is {} wide",
         *s.width / *s.heads);
}

void complete_fine_tuning(TrainOptions& s, int model_context) {
  for_each_setting([&](const char* name, auto member, Bearing bearing) {
    if (bearing != Bearing::architecture || !(s.*member)) return;
    fail(ErrorKind::invalid_argument,
         "{} is for a new model, and cannot be set when fine-tuning {}", name, *s.model);
  });
  if (s.lora) {
    require_range("lora", *s.lora, 1, 1024);
    fill_gaps(s, {.learning_rate = 5e-4, .lora_alpha = 2.0 * *s.lora});
    require_range("lora_alpha", *s.lora_alpha, 1e-6, 1e6);
  }
  if (s.label_column)
    fill_gaps(s, {.context = std::min(512, model_context), .batch = 16, .dropout = 0.1});
  if (s.messages_column) fill_gaps(s, {.context = std::min(2048, model_context)});
  if ((s.label_column || s.messages_column) && !s.steps) fill_gaps(s, {.epochs = 3});
  fill_gaps(s, {.context = std::min(128, model_context),
                .steps = 200,
                .batch = 4,
                .learning_rate = 5e-5,
                .weight_decay = 0.01});
  require_range("context", *s.context, 1, model_context);
}

}  // namespace

const TrainOptions& family_settings(const std::string& family) {
  static const std::map<std::string, TrainOptions> all = {
      {"gpt2", {.norm = "before", .positions = "learned", .bias = false}},
      {"llama", {.norm = "before", .positions = "rotary", .bias = false}},
      {"bert", {.norm = "after", .positions = "learned", .bias = true}},
      {"marian", {.norm = "after", .positions = "sinusoidal", .bias = true}},
  };
  return pick("family", family, all);
}

void check_job(const TrainOptions& s) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) fail(ErrorKind::invalid_argument, "{}", message);
  };
  require(s.model || !(s.lora || s.label_column || s.messages_column),
          "an adapter, a classifier or a chat starts from a trained model; name one with `model`");
  require(s.lora || !(s.merge.value_or(false) || s.lora_alpha),
          "`merge` and `lora_alpha` go with `lora`");
  require(s.lora || s.dtype.value_or("f32") == "f32" || s.dtype == "auto",
          "only a frozen model can have another `dtype` than f32; add `lora`");
  require(s.label_column || !s.pair_column, "`pair_column` goes with `label_column`");
  require(s.column || !s.label_column, "a classifier needs its texts' `column` too");
  require(!s.label_column || !(s.target_column || s.messages_column),
          "`label_column` goes with neither `target_column` nor `messages_column`");
  require(!s.messages_column ||
              !(s.target_column || s.column.value_or(*s.messages_column) != s.messages_column),
          "conversations are in one column; leave out `column` and `target_column`");
  require(!s.lesson || !(s.model || s.column || s.tokenizer || s.preset || s.family),
          "a `lesson` makes its own text and model; leave out `model`, `column`, `tokenizer`, "
          "`preset` and `family`");
  if (s.lesson) require_choice("lesson", *s.lesson, {"induction"});
}

bool is_of_first_format(const TrainOptions& s) {
  return !s.label_column && !s.messages_column && !s.lora && !s.snapshots && !s.lesson;
}

void complete_schedule(TrainOptions& s, uint64_t examples_per_epoch) {
  if (s.epochs) {
    require_range("epochs", *s.epochs, 0, 1e6);
    const double steps = std::ceil(*s.epochs * static_cast<double>(examples_per_epoch) /
                                   (1.0 * *s.batch * *s.accumulate));
    require_range("the number of steps", steps, 0, kMany);
    s.steps = static_cast<int>(steps);
  }
  fill_gaps(s, {.warmup = *s.steps / 20, .eval_every = std::clamp(*s.steps / 8, 10, 1000)});
  fill_gaps(s, {.save_every = s.eval_every});
}

bool is_snapshot_step(const TrainOptions& settings, int step) {
  const int64_t count = settings.snapshots.value_or(0);
  if (count == 0 || step == *settings.steps) return count > 0;
  // Snapshot i is at step ⌊i · steps / (count − 1)⌋.
  const int64_t next = ceil_div<int64_t>(step * (count - 1), *settings.steps);
  return count > 1 && next * *settings.steps / (count - 1) == step;
}

TrainOptions complete_settings(TrainOptions given, int model_context) {
  TrainOptions& s = given;
  s.model ? complete_fine_tuning(s, model_context) : complete_architecture(s);
  fill_gaps(s, {.accumulate = 1,
                .final_learning_rate = *s.learning_rate / 10,
                .beta1 = 0.9,
                .beta2 = 0.99,
                .weight_decay = 0.1,
                .clip = 1,
                .dropout = 0,
                .held_out = 0.1,
                .seed = 0});
  require_range("context", *s.context, 1, 1 << 20);
  require_range("steps", *s.steps, 0, kMany);
  require_range("batch", *s.batch, 1, 1 << 20);
  require_range("accumulate", *s.accumulate, 1, 1 << 20);
  require_range("batch × accumulate × context", 1.0 * *s.batch * *s.accumulate * *s.context, 1,
                1 << 26);
  require_range("learning_rate", *s.learning_rate, 0, 1e30);
  require_range("final_learning_rate", *s.final_learning_rate, 0, 1e30);
  require_range("warmup", s.warmup.value_or(0), 0, kMany);
  require_range("beta1", *s.beta1, 0, 0.99999);
  require_range("beta2", *s.beta2, 0, 0.99999);
  require_range("weight_decay", *s.weight_decay, 0, 1000);
  require_range("clip", *s.clip, 0, kMany);
  require_range("dropout", *s.dropout, 0, 0.99);
  require_range("held_out", *s.held_out, 0, 0.99);
  require_range("eval_every", s.eval_every.value_or(1), 1, kMany);
  require_range("save_every", s.save_every.value_or(1), 1, kMany);
  require_range("snapshots", s.snapshots.value_or(0), 0, 1000);
  return given;
}

std::string settings_json(const TrainOptions& settings) {
  std::vector<std::string> members;
  for_each_setting([&](const char* name, auto member, Bearing /*bearing*/) {
    if (settings.*member)
      members.push_back(fmt::format(R"("{}":{})", name, setting_text(settings.*member)));
  });
  const TextOptions& text = settings.text;
  members.push_back(fmt::format(R"("encoding":{},"raw":{},"quoting":{})",
                                json_string(text.encoding), text.raw,
                                text.quoting ? setting_text(text.quoting) : "null"));
  return "{" + join(members, ",") + "}";
}

TrainOptions resume_settings(TrainOptions given, const Json& saved) {
  TrainOptions before;
  for (auto [key, name] : {std::pair("model", &given.model), {"tokenizer", &given.tokenizer}}) {
    std::error_code ignored;  // One folder may be spelled in many ways.
    if (*name && std::filesystem::equivalent(**name, saved[key].string_or(""), ignored))
      name->reset();
  }
  std::vector<std::string> differences;
  for_each_setting([&](const char* name, auto member, Bearing bearing) {
    if (saved[name].present()) read_setting(saved[name], (before.*member).emplace());
    if (bearing == Bearing::none || !(given.*member) || given.*member == before.*member) return;
    differences.push_back(fmt::format("{} was {}, and is now {}", name,
                                      setting_text(before.*member), setting_text(given.*member)));
  });
  if (!differences.empty()) {
    fail(ErrorKind::invalid_argument,
         "cannot resume with other settings: {}; to train on differently, fine-tune that folder "
         "with -m",
         join(differences, "; "));
  }
  fill_gaps(given, before);
  // The text's fingerprint shows whether it was read in the same way.
  TextOptions& text = given.text;
  if (text.encoding.empty()) text.encoding = saved["encoding"].string_or("");
  text.raw = text.raw || saved["raw"].bool_or(false);
  if (!text.quoting && saved["quoting"].present()) text.quoting = saved["quoting"].as_bool();
  return given;
}

double learning_rate_at(const TrainOptions& settings, int step) {
  const int warmup = *settings.warmup;
  if (step < warmup) return *settings.learning_rate * (step + 1) / (warmup + 1);
  const double angle = std::numbers::pi * (step - warmup) / (*settings.steps - warmup);
  return std::lerp(*settings.final_learning_rate, *settings.learning_rate,
                   (1 + std::cos(angle)) / 2);
}

}  // namespace clearhead
