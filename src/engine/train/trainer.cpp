#include "train/trainer.h"

#include <algorithm>
#include <cmath>
#include <exception>

#include "base/error.h"
#include "base/system.h"
#include "families/loader.h"
#include "train/classifier_head.h"
#include "train/learner.h"
#include "train/log_lines.h"
#include "train/lora.h"
#include "train/preparation.h"
#include "train/samples.h"
#include "train/settings.h"

namespace clearhead {
namespace {

constexpr float kAdamEpsilon = 1e-8F;

/// Carries a callback's exception past the handlers for our own.
struct Interruption {
  std::exception_ptr cause;
};

class Trainer {
 public:
  Trainer(const Preparation& prepared, RunFolder& folder,
          const std::shared_ptr<const Backend>& backend, const ProcessGroup& group)
      : prepared_(prepared),
        settings_(prepared.settings),
        examples_(*prepared.examples),
        folder_(folder),
        group_(group),
        state_(prepared.state),
        saved_step_(state_.step),
        base_(load_transformer(
            prepared.blueprint, prepared.tensors, "the model", backend, [this] { pause(); },
            parse_dtype(settings_.dtype.value_or("f32")))),
        lora_(settings_.lora ? std::make_unique<Lora>(base_, prepared.config, settings_) : nullptr),
        model_(lora_ ? lora_->model() : base_),
        parameters_(
            lora_ ? Parameters(*backend, lora_->slots())
                  : Parameters(model_, prepared.blueprint, prepared.tensors, prepared.rules())),
        learner_(model_, parameters_, group, *settings_.batch, pass_tokens()) {
    plan_memory();
    if (state_.step > 0) folder.read_optimiser(parameters_, lora_ != nullptr);
    check_group();
  }

  Evaluation run() {
    if (group_.is_root()) folder_.begin(state_, files());
    replaces_model_ = !group_.broadcast(folder_.replaces_model() ? "yes" : "").empty();
    running_ = true;
    try {
      while (true) {
        const bool last = state_.step == *settings_.steps;
        const bool keeps = is_snapshot_step(settings_, state_.step);
        if ((last || keeps || state_.step % *settings_.eval_every == 0) &&
            state_.evaluation.step != state_.step)
          evaluate(last);
        const bool due = state_.step % *settings_.save_every == 0 && saved_step_ != state_.step;
        const bool saves = last || ((due || keeps) && !would_ruin_model());
        if (saves) save();
        if (saves && keeps && group_.is_root()) folder_.keep_snapshot(state_.step);
        if (last) return state_.evaluation;
        learn();
      }
    } catch (const Interruption& interruption) {
      running_ = false;
      if (saved_step_ != state_.step) save();
      std::rethrow_exception(interruption.cause);
    }
  }

 private:
  /// A longer pass would be no faster. Whole models that learn from text keep their whole batch,
  /// so that their saved runs resume to the same bytes.
  [[nodiscard]] size_t pass_tokens() const {
    return settings_.lora || !prepared_.corpus ? 1024 : SIZE_MAX;
  }

  /// Recomputing costs a third more time, so it is for runs that would not fit, and for those whose
  /// quantised base shows that memory is short.
  void plan_memory() {
    constexpr double kModestBytes = 1e9;
    const double optimiser =
        lora_ ? 0
              : 3.0 * sizeof(float) * static_cast<double>(count_parameters(prepared_.blueprint));
    const double longest = examples_.longest();
    const double tokens =
        std::clamp(static_cast<double>(pass_tokens()), longest, *settings_.batch * longest);
    const double per_token = model_.taped_bytes(1);
    const bool is_quantised =
        model_.weights().stack.blocks[0][0].output.matrix.format != Dtype::f32;
    double kept_tokens =
        std::min(free_memory() - optimiser, is_quantised ? kModestBytes : HUGE_VAL) / per_token;
    if (settings_.recompute) kept_tokens = *settings_.recompute ? 0 : HUGE_VAL;
    const Spec& spec = model_.spec();
    if (spec.encoder) kept_tokens = HUGE_VAL;
    learner_.recompute_above(kept_tokens);
    // Then one layer is kept at a time, with its gradients and each layer's input.
    const double recomputed =
        3 * per_token / (spec.stack.depth() + 2) + sizeof(float) * spec.width * spec.stack.depth();
    require_memory(
        optimiser + tokens * (tokens > kept_tokens ? recomputed : per_token), "training",
        "choose a smaller model, or a smaller `batch` and make up for it with `accumulate`");
  }

  [[nodiscard]] bool saves_adapter() const { return lora_ && !settings_.merge.value_or(false); }

  [[nodiscard]] ModelFiles files() const {
    if (!saves_adapter()) return prepared_.files;
    ModelFiles own = prepared_.files;  // The tokenizer's, and a config that names any labels.
    own.erase("generation_config.json");
    if (!settings_.label_column) own.erase("config.json");
    own["adapter_config.json"] = lora_->describe(prepared_.base_name, prepared_.base_revision);
    return own;
  }

  void write_checkpoint() {
    const bool merges = lora_ && !saves_adapter();
    const TensorIndex merged =
        merges ? lora_->merge(prepared_.tensors, parameters_.tensors(Parameters::kWeights))
               : TensorIndex();
    folder_.save(state_, parameters_, prepared_.unused,
                 {saves_adapter() ? "adapter_model.safetensors" : "model.safetensors",
                  merges ? nullptr : &parameters_, merges ? merged : prepared_.unused},
                 *settings_.steps);
  }

  void check_group() const {
    if (*settings_.batch * *settings_.accumulate < group_.size()) {
      fail(ErrorKind::invalid_argument,
           "a step has {} sequences, too few to share among {} processes; raise `batch`",
           *settings_.batch * *settings_.accumulate, group_.size());
    }
    const auto agree = [&](const char* what, const std::string& own, const char* advice) {
      const std::string leaders = group_.broadcast(own);
      if (own == leaders) return;
      fail(ErrorKind::invalid_argument, "rank {} has {} {}, but rank 0 has {}; {}", group_.rank(),
           what, own, leaders, advice);
    };
    // Ranks sum their gradients in the packed layout, which differs between kernel levels.
    agree("the kernels", model_.backend().name(), "set CLEARHEAD_CPU to a level that all have");
    agree("a text of", state_.corpus, "all must read the same file");
    agree("a base model of", state_.base_checksum, "all must have the same");
    agree("a saved step of", std::to_string(state_.step),
          "to resume, all must see the output folder");
    agree("the settings", state_.settings, "all must have the same flags");
  }

  void learn() {
    const uint64_t count = uint64_t{1} * *settings_.batch * *settings_.accumulate;
    TrainStep report{state_.step + 1, *settings_.steps};
    std::vector<Example> batch;
    for (uint64_t i = 0; i < count; ++i) {
      const Example& example = batch.emplace_back(examples_.training(state_.step * count + i));
      report.tokens += static_cast<int>(example.ids.size() + example.source.size());
    }
    report.loss = learner_.find_gradients(batch, static_cast<float>(*settings_.dropout)).mean;
    report.gradient_norm = learner_.gradient_norm();
    require_sound(report.loss + report.gradient_norm, report.step);

    report.learning_rate = learning_rate_at(settings_, state_.step);
    const double clip =
        *settings_.clip > 0 ? std::min(1.0, *settings_.clip / (report.gradient_norm + 1e-6)) : 1;
    parameters_.update({static_cast<float>(report.learning_rate),
                        static_cast<float>(*settings_.beta1), static_cast<float>(*settings_.beta2),
                        kAdamEpsilon, static_cast<float>(*settings_.weight_decay),
                        static_cast<float>(clip), report.step});
    ++state_.step;
    state_.losses += report.loss;
    if (report.step == 1) first_loss_ = report.loss;
    worst_loss_ = std::max(worst_loss_, report.loss);
    if (group_.is_root()) folder_.log(step_json(report));
    tell(settings_.on_step, report);
  }

  void evaluate(bool last) {
    Evaluation result{.step = state_.step};
    if (state_.step > 0)
      result.train_loss = state_.losses / (state_.step - std::max(state_.evaluation.step, 0));
    if (examples_.held_out_count() > 0) {
      const Loss loss =
          held_out_loss(std::min(examples_.held_out_count(), examples_to_evaluate(last)));
      require_sound(loss.mean, state_.step);
      result.val_loss = loss.mean;
      result.val_tokens = loss.predictions;
      result.labels = model_.spec().head.labels;
      for (auto count = loss.confusion.begin(); count != loss.confusion.end();
           count += std::ssize(result.labels))
        result.confusion.emplace_back(count, count + std::ssize(result.labels));
      score_confusion(result);
      if (last && state_.step > 0 && group_.is_root()) warn_if_guessing(result, settings_.load);
    } else {
      require_sound_weights();
    }
    if (group_.is_root()) {
      result.sample =
          write_sample(model_, result.val_loss ? examples_.held_out(0) : examples_.training(0),
                       prepared_.framing, settings_);
      folder_.log(evaluation_json(result));
    }
    state_.evaluation = result;
    state_.losses = 0;
    tell(settings_.on_evaluation, result);
  }

  /// Enough that evaluating stays a small part of the run.
  [[nodiscard]] uint64_t examples_to_evaluate(bool last) const {
    constexpr uint64_t kAlwaysTokens = 1 << 17;
    const uint64_t per_step = uint64_t{1} * *settings_.batch * *settings_.accumulate;
    if (last && !prepared_.corpus) return examples_.held_out_count();
    if (last)
      return std::max(ceil_div<uint64_t>(kAlwaysTokens, *settings_.context),
                      per_step * *settings_.steps / 10);
    return per_step * std::clamp(*settings_.eval_every / 10, 2, 20);
  }

  /// On that many examples, spread evenly.
  Loss held_out_loss(uint64_t count) {
    const uint64_t at_once = uint64_t{1} * *settings_.batch * group_.size();
    Loss total;
    for (uint64_t first = 0; first < count; first += at_once) {
      std::vector<Example> batch;
      for (uint64_t i = first; i < std::min(count, first + at_once); ++i)
        batch.push_back(examples_.held_out(i * examples_.held_out_count() / count));
      const Loss loss = learner_.measure(batch);
      total.predictions += loss.predictions;
      total.confusion.resize(loss.confusion.size());
      std::ranges::transform(total.confusion, loss.confusion, total.confusion.begin(), std::plus());
      total.mean += (loss.mean - total.mean) * static_cast<double>(loss.predictions) /
                    static_cast<double>(total.predictions);
      tell(settings_.on_progress, Progress{"evaluating", total.predictions,
                                           total.predictions * count / (first + batch.size())});
    }
    return total;
  }

  /// Whether saving would replace another run's model by one that has diverged. After an explosion
  /// the loss often settles at that of a uniform guess.
  [[nodiscard]] bool would_ruin_model() const {
    if (!replaces_model_ || state_.step == 0) return false;
    const bool exploded = worst_loss_ > 10 * (first_loss_ + 1);
    const double recent = state_.evaluation.train_loss.value_or(exploded ? worst_loss_ : 0);
    return recent > (exploded ? 0.9 * first_loss_ : 2 * first_loss_ + 1);
  }

  void save() {
    require_sound_weights();
    if (would_ruin_model()) {
      fail(ErrorKind::invalid_argument,
           "the loss diverged, from {:.3g} to as much as {:.3g}; {} keeps its old model; try a "
           "lower `learning_rate`",
           first_loss_, worst_loss_, folder_.path());
    }
    if (state_.step > 0) replaces_model_ = false;
    if (group_.is_root()) write_checkpoint();
    saved_step_ = state_.step;
  }

  /// The last update may have ruined them, which only the next loss would show.
  void require_sound_weights() {
    const Example example = examples_.training(0);
    require_sound(learner_.measure({&example, 1}).mean, state_.step);
  }

  void require_sound(double loss, int step) const {
    if (std::isfinite(loss)) return;
    fail(ErrorKind::invalid_argument,
         "the loss or its gradient is not finite at step {}; {}; try a lower `learning_rate`", step,
         saved_step_ > 0
             ? fmt::format("{} keeps the model of step {}", folder_.path(), saved_step_)
             : fmt::format("no checkpoint was saved yet, so {} {}", folder_.path(),
                           replaces_model_ ? "keeps its old model" : "has no new model"));
  }

  /// Between layers. A group can only stop together, so it waits for `tell`.
  void pause() const {
    if (!settings_.load.heartbeat || group_.size() > 1 || (!running_ && state_.step != saved_step_))
      return;
    try {
      settings_.load.heartbeat();
    } catch (...) {
      if (!running_) throw;
      throw Interruption{std::current_exception()};
    }
  }

  /// If any member's callback throws, all of them stop.
  template <typename Callback, typename News>
  void tell(const Callback& callback, const News& news) const {
    std::exception_ptr cause;
    try {
      if (callback) callback(news);
      if (settings_.load.heartbeat) settings_.load.heartbeat();
    } catch (...) {
      cause = std::current_exception();
    }
    double stopping = cause ? 1 : 0;
    group_.sum({&stopping, 1});
    if (stopping == 0) return;
    throw Interruption{
        cause ? cause
              : std::make_exception_ptr(Error(ErrorKind::io, "another process stopped the run"))};
  }

  const Preparation& prepared_;
  const TrainOptions& settings_;
  const Examples& examples_;
  RunFolder& folder_;
  const ProcessGroup& group_;
  RunState state_;
  int saved_step_;
  bool running_ = false;
  bool replaces_model_ = false;  // Until the first checkpoint.
  double first_loss_ = 0;
  double worst_loss_ = 0;
  Transformer base_;
  std::unique_ptr<Lora> lora_;
  const Transformer& model_;
  Parameters parameters_;
  Learner learner_;
};

}  // namespace

Evaluation run_training(const std::string& file, const std::string& folder,
                        const TrainOptions& options, const std::shared_ptr<const Backend>& backend,
                        const ProcessGroup& group) {
  if (launched_copies() > group.size()) {
    fail(ErrorKind::unsupported,
         "this is one of {} copies, but it cannot reach the others, so each would train alone; "
         "data-parallel training needs the "
         "clearhead command, built with the launcher's MPI",
         launched_copies());
  }
  if (backend->dtype() != Dtype::f32) fail(ErrorKind::unsupported, "training is in f32 only");
  if (file == "-" && group.size() > 1)
    fail(ErrorKind::invalid_argument,
         "only rank 0 gets standard input; give a file that all can read");
  RunFolder output(folder, group.is_root());
  const Preparation prepared(file, output, options, group.is_root());
  return Trainer(prepared, output, backend, group).run();
}

}  // namespace clearhead
