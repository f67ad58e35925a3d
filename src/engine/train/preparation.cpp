#include "train/preparation.h"

#include <bit>
#include <filesystem>

#include "adapters/open_checkpoint.h"
#include "base/error.h"
#include "base/system.h"
#include "checkpoint/hugging_face.h"
#include "checkpoint/other_formats.h"
#include "families/loader.h"
#include "formats/records.h"
#include "gguf/gguf_checkpoint.h"
#include "train/classifier_head.h"
#include "train/conversations.h"
#include "train/fresh_weights.h"
#include "train/labelled_texts.h"
#include "train/lesson.h"
#include "train/row_examples.h"
#include "train/settings.h"

namespace clearhead {
namespace {

void require_fitting_head(const std::string& name, const Spec& spec, const TrainOptions& settings) {
  if (spec.encoder && (settings.label_column || settings.messages_column)) {
    fail(ErrorKind::unsupported,
         "{} is an encoder-decoder, which learns only from pairs of a source and a target", name);
  }
  if (settings.label_column || spec.head.kind == HeadKind::next_token) return;
  if (settings.messages_column)
    fail(ErrorKind::unsupported, "{} does not write text, so it cannot learn to chat", name);
  if (spec.head.kind == HeadKind::masked_token) return;
  fail(ErrorKind::unsupported,
       "{} has no head that predicts tokens, so it cannot learn from text; for a classifier, give "
       "`label_column`",
       name);
}

}  // namespace

Preparation::Preparation(const std::string& file, const RunFolder& folder,
                         const TrainOptions& options, bool guards_folder)
    : settings(options) {
  const InputLog inputs;
  if (options.steps && options.epochs)
    fail(ErrorKind::invalid_argument, "give `steps` or `epochs`, not both");
  if (file != "-" && !file.empty()) (void)File::open(file);  // Before any download.
  find_state(folder, guards_folder);
  if (file.empty() != settings.lesson.has_value())
    fail(ErrorKind::invalid_argument, "give either a `file` to learn from, or a `lesson`");
  if (!settings.messages_column && state.corpus.empty())
    settings.messages_column = find_messages_column(file, settings);
  if (state.corpus.empty()) check_job(settings);  // A saved run has passed, and has its defaults.

  // After step 0 the folder has the config and the tokenizer, and the state has the weights. An
  // adapter's base is opened again.
  const bool from_folder = state.step > 0 && !settings.lora;
  const bool is_new = !from_folder && !settings.model;
  const std::string name = from_folder          ? folder.path()
                           : state.base.empty() ? settings.model.value_or("")
                                                : state.base;
  const TrainingObjective objective =
      is_new ? start_from_scratch() : start_from(name, !from_folder);
  if (settings.label_column || settings.messages_column) {
    read_rows(file, !from_folder);
  } else {
    read_text(file.empty() ? "the lesson" : file, folder, objective);
  }
  complete_schedule(settings, examples->per_epoch());
  state.settings = settings_json(settings);
  state.is_of_first_format = is_of_first_format(settings);

  if (from_folder) {
    tensors = folder.saved_weights();
    reconcile(blueprint, tensors, folder.path());
  }
  if (is_new) {
    tensors = fresh_weights(blueprint, RandomKey(*settings.seed).named("weights"),
                            settings.lesson ? kLessonSpreads : Spreads());
  }
  if (!is_new && !settings.lora) unused = unused_tensors(blueprint, tensors);
  if (guards_folder && settings.overwrite) folder.check_overwrite();
}

void Preparation::check_same_data(const std::string& file, const std::string& fingerprint) {
  if (!state.corpus.empty() && state.corpus != fingerprint) {
    fail(ErrorKind::invalid_argument,
         "cannot resume with other data: the text had {}, but {} has {}", state.corpus, file,
         fingerprint);
  }
  state.corpus = fingerprint;
}

void Preparation::read_text(const std::string& file, const RunFolder& folder,
                            TrainingObjective objective) {
  // A run that noted no quoting took quote marks as text, but only in pairs with no header.
  if (state_lacks_quoting_ && !settings.text.quoting && objective == TrainingObjective::pairs &&
      is_file(file) &&
      open_pairs(file, settings.text, settings.column, settings.target_column)->names().empty()) {
    settings.text.quoting = false;
  }
  const bool by_character = !settings.model && !settings.tokenizer;
  corpus.emplace(file, settings, objective, by_character ? nullptr : &*tokenizer,
                 folder.nearest_existing());
  check_same_data(file, corpus->fingerprint());

  if (!files.contains("config.json")) {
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
  examples = std::make_unique<CorpusExamples>(*corpus, objective, settings, framing);
}

std::vector<Example> Preparation::become_classifier(const std::string& file, bool has_weights) {
  LabelledTexts texts = read_labelled_texts(file, settings, tokenizer->pipeline, blueprint.spec);
  const HeadSpec before = blueprint.spec.head;
  describe_classifier(texts.labels, files);
  read_config();
  if (has_weights) {
    tensors = classifier_tensors(config, tensors,
                                 before.kind == HeadKind::labels && before.labels == texts.labels,
                                 RandomKey(*settings.seed).named("weights"));
  }
  for (Example& example : texts.examples)
    example.rows = {blueprint.spec.head.pooled_from(example.ids).value_or(0)};
  return std::move(texts.examples);
}

void Preparation::read_rows(const std::string& file, bool has_weights) {
  framing = {&*tokenizer, blueprint.spec.vocab};
  std::vector<Example> rows;
  if (settings.label_column) {
    rows = become_classifier(file, has_weights);
  } else {
    std::vector<int>& ends = framing.reply_ends;
    ends = generation_config_["eos_token_id"]
               .otherwise(text_setting(config, "eos_token_id"))
               .as_ints();
    if (const std::optional<int> end = special_id(*tokenizer, {"eos_token"})) ends.push_back(*end);
    // Some templates write the date. A fixed one lets a run resume on another day.
    constexpr std::time_t kFirstOf2025 = 1'735'689'600;
    rows = read_conversations(
        file, settings, ChatRenderer(*tokenizer, chat_template_, *settings.model, kFirstOf2025),
        ends);
  }
  auto made = std::make_unique<RowExamples>(std::move(rows), settings.label_column.has_value(),
                                            file, settings, framing.vocab);
  check_same_data(file, made->fingerprint());
  examples = std::move(made);
}

void Preparation::find_state(const RunFolder& folder, bool guards_folder) {
  if (settings.resume && settings.overwrite)
    fail(ErrorKind::invalid_argument, "a run can be resumed or overwritten, but not both");
  if (const std::optional<RunState> saved = settings.resume ? folder.read_state() : std::nullopt) {
    state = *saved;
    if (state.step == 0)
      state = {.corpus = saved->corpus, .base = saved->base, .base_checksum = saved->base_checksum};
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

void Preparation::open_files(const std::string& name, bool has_weights) {
  Repository named = open_repository(name, settings.load);
  const bool is_adapter = has_weights && find_adapter_config(named);
  if (is_adapter && settings.lora && !settings.merge.value_or(false)) {
    fail(
        ErrorKind::unsupported,
        "{} is an adapter, and another cannot lie on top of it; add `merge`, to save a whole model",
        name);
  }
  const std::unique_ptr<Checkpoint> checkpoint =
      is_adapter ? open_checkpoint(name, settings.load) : hugging_face_checkpoint(named);
  Repository base = is_adapter ? open_repository(checkpoint->origin().base, settings.load) : named;
  describe_tuned_model(is_adapter ? checkpoint->settings("config.json") : read_model_config(base),
                       base, files);
  read_config();
  require_fitting_head(name, blueprint.spec, settings);
  settings = complete_settings(settings, blueprint.spec.context);
  const bool has_tokenizer =
      !is_adapter || named.has("tokenizer_config.json") || named.has("tokenizer.json");
  tokenizer.emplace(borrow_tokenizer(has_tokenizer ? named : base, files));
  if (settings.messages_column || is_adapter) chat_template_ = checkpoint->chat_template();
  if (chat_template_) files["chat_template.jinja"] = *chat_template_;
  if (settings.messages_column) generation_config_ = optional_json(base, "generation_config.json");
  if (!has_weights) return;
  tensors = is_adapter ? checkpoint->tensors("") : open_weights(named);
  reconcile(blueprint, tensors, named.name());
  named.remember_if_new();
  if (settings.lora) note_base(checkpoint->origin());
}

void Preparation::open_gguf(const std::string& name) {
  LoadOptions options = settings.load;
  options.dtype = settings.dtype.value_or(std::string(kAutoDtype));
  const std::unique_ptr<Checkpoint> checkpoint = gguf_checkpoint(name, options);
  files["config.json"] = checkpoint->settings("config.json").dump();
  read_config();
  settings = complete_settings(settings, blueprint.spec.context);
  std::variant<TokenizerFiles, Error> found = checkpoint->tokenizer(config);
  if (const Error* error = std::get_if<Error>(&found)) throw Error(*error);
  tokenizer.emplace(std::get<TokenizerFiles>(std::move(found)));
  chat_template_ = checkpoint->chat_template();
  generation_config_ = checkpoint->optional_settings("generation_config.json");
  tensors = checkpoint->tensors("");
  reconcile(blueprint, tensors, name);
  checkpoint->remember(true);
  note_base({.model = name});
}

void Preparation::note_base(const Origin& origin) {
  base_revision = origin.revision;
  std::error_code ignored;
  const bool is_local = origin.revision.empty() && std::filesystem::exists(origin.model, ignored);
  base_name = is_local ? std::filesystem::weakly_canonical(origin.model).string() : origin.model;
  state.base = base_revision.empty() ? base_name : base_name + "@" + base_revision;

  Checksum checksum;  // Of each tensor's start, which tells one training's result from another's.
  for (const auto& [name, tensor] : tensors) {
    if (is_buffer(tensor) && !blueprint.from_gguf) continue;
    std::vector<float> start(
        std::min<uint64_t>(tensor.elements, tensor.shape.empty() ? 1 : tensor.shape.back()));
    tensor.read(0, start.size(), start.data());
    for (const float value : start) checksum.add(std::bit_cast<uint32_t>(value));
  }
  const std::string found = fmt::format("{:016x}", checksum.value);
  if (!state.base_checksum.empty() && state.base_checksum != found)
    fail(ErrorKind::invalid_argument,
         "cannot resume, as {} is no longer the model that the adapter was begun on", state.base);
  state.base_checksum = found;
}

TrainingObjective Preparation::start_from(const std::string& name, bool has_weights) {
  const bool is_gguf = settings.lora && !settings.merge.value_or(false) && !settings.label_column &&
                       is_gguf_name(name);
  is_gguf ? open_gguf(name) : open_files(name, has_weights);
  const Spec& spec = blueprint.spec;
  // Again, as the tensors may show that the head was not saved.
  require_fitting_head(name, spec, settings);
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
  if (settings.lora) return;
  // The weights, their gradients and Adam's two moments.
  require_memory(4 * sizeof(float) * static_cast<double>(count_parameters(blueprint)),
                 "training this model", "choose a smaller one, or train an adapter with `lora`");
}

Parameters::Rules Preparation::rules() const {
  return {settings.bias.value_or(true), fixed_token(blueprint, config)};
}

}  // namespace clearhead
