#include "train/preparation.h"

#include <filesystem>

#include "base/error.h"
#include "base/system.h"
#include "checkpoint/hugging_face.h"
#include "families/loader.h"
#include "formats/records.h"
#include "train/fresh_weights.h"
#include "train/settings.h"

namespace clearhead {

Preparation::Preparation(const std::string& file, const RunFolder& folder,
                         const TrainOptions& options, bool guards_folder)
    : settings(options) {
  const InputLog inputs;
  if (file != "-") (void)File::open(file);  // Before any download.
  find_state(folder, guards_folder);
  // After step 0 the folder has the config and the tokenizer, and the state has the weights.
  const bool resuming = state.step > 0;
  std::optional<Repository> origin;
  if (resuming || settings.model)
    origin.emplace(open_repository(resuming ? folder.path() : *settings.model, settings.load));
  const TrainingObjective objective = origin ? start_from(*origin, resuming) : start_from_scratch();

  // A run that noted no quoting took quote marks as text, but only in pairs with no header.
  if (state_lacks_quoting_ && !settings.text.quoting && objective == TrainingObjective::pairs &&
      is_file(file) &&
      open_pairs(file, settings.text, settings.column, settings.target_column)->names().empty()) {
    settings.text.quoting = false;
  }
  const bool by_character = !settings.model && !settings.tokenizer;
  corpus.emplace(file, settings, objective, by_character ? nullptr : &*tokenizer,
                 folder.nearest_existing());
  if (!state.corpus.empty() && state.corpus != corpus->fingerprint()) {
    fail(ErrorKind::invalid_argument,
         "cannot resume with other data: the text had {}, but {} has {}", state.corpus, file,
         corpus->fingerprint());
  }
  state.corpus = corpus->fingerprint();
  state.settings = settings_json(settings);

  if (!origin) {
    if (by_character)
      tokenizer.emplace(character_tokenizer(objective, corpus->characters(), files));
    describe_new_model(settings, *tokenizer, files);
    read_config();
  }
  const std::vector<int> ends = text_setting(config, "eos_token_id").as_ints();
  framing = {&*tokenizer, blueprint.spec.vocab, 0,
             ends.empty() ? std::nullopt : std::optional(ends[0])};
  if (objective == TrainingObjective::pairs) {
    framing.decoder_start = config["decoder_start_token_id"]
                                .otherwise(config["pad_token_id"])
                                .as_int(0, framing.vocab - 1);
  }
  examples.emplace(*corpus, objective, settings, framing);
  if (resuming) {
    tensors = folder.saved_weights();
    reconcile(blueprint, tensors, folder.path());
  }
  if (origin) unused = unused_tensors(blueprint, tensors);
  if (!origin) tensors = fresh_weights(blueprint, RandomKey(*settings.seed).named("weights"));
  if (guards_folder && settings.overwrite) folder.check_overwrite();
}

void Preparation::find_state(const RunFolder& folder, bool guards_folder) {
  if (settings.resume && settings.overwrite)
    fail(ErrorKind::invalid_argument, "a run can be resumed or overwritten, but not both");
  if (const std::optional<RunState> saved = settings.resume ? folder.read_state() : std::nullopt) {
    state = *saved;
    if (state.step == 0) state = {.corpus = saved->corpus};
    const Json before = Json::parse(saved->settings, folder.state_path());
    settings = resume_settings(settings, before);
    state_lacks_quoting_ = !before["quoting"].exists();
    return;
  }
  if (!guards_folder) return;
  std::error_code ignored;
  for (const std::optional<std::string>& source : {settings.model, settings.tokenizer}) {
    if (source && std::filesystem::equivalent(*source, folder.path(), ignored))
      fail(ErrorKind::invalid_argument,
           "{} is what the run starts from, so it cannot be the output too", folder.path());
  }
  if (settings.overwrite) return folder.check_overwrite();  // Again once all inputs are known.
  if (!folder.is_in_use()) return;
  if (settings.resume) fail(ErrorKind::not_found, "{} holds no run to resume", folder.path());
  fail(
      ErrorKind::invalid_argument,
      "{} exists and is not empty; choose another folder, or add `resume=true` or `overwrite=true`",
      folder.path());
}

TrainingObjective Preparation::start_from(Repository& repository, bool resuming) {
  describe_tuned_model(repository, files);
  read_config();
  const Spec& spec = blueprint.spec;
  const auto require_head = [&] {
    if (spec.head.kind == HeadKind::next_token || spec.head.kind == HeadKind::masked_token) return;
    fail(ErrorKind::unsupported,
         "{} has no head that predicts tokens, so it cannot learn from text", repository.name());
  };
  require_head();
  settings = complete_settings(settings, spec.context);
  tokenizer.emplace(borrow_tokenizer(repository, files));
  if (!resuming) {
    tensors = open_weights(repository);
    reconcile(blueprint, tensors, repository.name());
    require_head();
    repository.remember_if_new();
  }
  if (spec.encoder) return TrainingObjective::pairs;
  return spec.head.kind == HeadKind::masked_token ? TrainingObjective::masked_token
                                                  : TrainingObjective::next_token;
}

TrainingObjective Preparation::start_from_scratch() {
  settings = complete_settings(settings, 0);
  if (settings.tokenizer) {
    Repository repository = open_repository(*settings.tokenizer, settings.load);
    tokenizer.emplace(borrow_tokenizer(repository, files));
    repository.remember_if_new();
  }
  if (*settings.family == "marian") return TrainingObjective::pairs;
  if (*settings.family == "bert") return TrainingObjective::masked_token;
  if (const Encoding text = tokenizer ? tokenizer->pipeline.frame(Encoding(1)) : Encoding(1);
      text.back().text < 0) {
    fail(ErrorKind::invalid_argument,
         "the tokenizer of {} ends every text with {}, so a decoder could never go on from a "
         "prompt; borrow a decoder's, such as openai-community/gpt2",
         *settings.tokenizer, tokenizer->pipeline.label(text.back().id));
  }
  return TrainingObjective::next_token;
}

void Preparation::read_config() {
  config = Json::parse(files["config.json"], "config.json");
  blueprint = read_blueprint(config);
  for (const char* key : {"output_router_logits", "router_jitter_noise"}) {
    if (!config[key].truthy()) continue;
    config[key].reject("training adds no noise or balancing loss to routers; remove that key",
                       ErrorKind::unsupported);
  }
  // The weights, their gradients and Adam's two moments.
  require_memory(4 * sizeof(float) * static_cast<double>(count_parameters(blueprint)),
                 "training this model", "choose a smaller one");
}

Parameters::Rules Preparation::rules() const {
  return {settings.bias.value_or(true), fixed_token(blueprint, config)};
}

}  // namespace clearhead
