// The entry points that take a model's name, and choose a backend for it.
#include "loaded/load.h"

#include "api/load.h"
#include "base/error.h"
#include "clearhead/clearhead.hpp"
#include "cpu/levels.h"
#include "train/trainer.h"

namespace clearhead {
namespace {

void check_options(const LoadOptions& options) {
  parse_dtype(options.dtype);
  if (options.device != "cpu") {
    fail(ErrorKind::unsupported, "device {} is not available in this build; use cpu",
         quote(options.device));
  }
}

std::shared_ptr<const Backend> make_backend(const LoadOptions& options) {
  check_options(options);
  return cpu::make_backend(options.threads, parse_dtype(options.dtype));
}

Model load_checkpoint(Checkpoint& checkpoint, const LoadOptions& options,
                      std::shared_ptr<ThreadPool> pool = nullptr) {
  if (!pool) pool = std::make_shared<ThreadPool>(options.threads);
  const std::shared_ptr<const Backend> backend =
      cpu::make_backend(std::move(pool), precision_for(checkpoint, options).activations);
  return load_model(checkpoint, options, backend, load_drafting(checkpoint, options, backend));
}

std::unique_ptr<Checkpoint> open_named(const std::string& name, const LoadOptions& options) {
  check_options(options);
  return open_checkpoint(name, options);
}

HeadNeed need_of(Purpose purpose) {
  if (purpose == Purpose::generate) return HeadNeed::to_generate();
  if (purpose == Purpose::chat) return HeadNeed::to_chat();
  if (purpose == Purpose::predict) return HeadNeed::to_predict();
  if (purpose == Purpose::zero_shot) return HeadNeed::to_choose_labels();
  if (purpose == Purpose::tag) return HeadNeed::to_tag();
  if (purpose == Purpose::answer) return HeadNeed::to_answer();
  return purpose == Purpose::score ? HeadNeed::to_score() : HeadNeed::to_classify();
}

}  // namespace

Model load_for(Purpose purpose, const std::string& name, const LoadOptions& options) {
  (void)make_backend(options);  // So that a wrong option costs no download.
  const std::unique_ptr<Checkpoint> checkpoint = open_named(name, options);
  check_head(*checkpoint, need_of(purpose));
  return load_checkpoint(*checkpoint, options);
}

Model load(const std::string& name, const LoadOptions& options) {
  (void)make_backend(options);  // So that a wrong option costs no download.
  return load_checkpoint(*open_named(name, options), options);
}

std::vector<Model> load_together(const std::vector<std::string>& names, LoadOptions options) {
  (void)make_backend(options);  // So that a wrong option costs no download.
  const auto pool = std::make_shared<ThreadPool>(options.threads);
  std::vector<Model> models;
  for (const std::string& name : names) {
    models.push_back(load_checkpoint(*open_named(name, options), options, pool));
    options.adapter.clear();
    if (options.draft != "none") options.draft = "lookup";
  }
  return models;
}

Info pull(const std::string& name, const LoadOptions& options) {
  return check_model(*open_named(name, options), options);
}

Info info(const std::string& name, const LoadOptions& options) {
  return describe_model(*open_named(name, options), options);
}

Tokenizer load_tokenizer(const std::string& name, const LoadOptions& options) {
  return load_tokenizer(*open_named(name, options), options);
}

Evaluation train(const std::string& file, const std::string& folder, const TrainOptions& options) {
  return train_in_group(file, folder, options, ProcessGroup());
}

Evaluation train_in_group(const std::string& file, const std::string& folder,
                          const TrainOptions& options, const ProcessGroup& group) {
  if (!options.load.adapter.empty()) {
    fail(ErrorKind::unsupported,
         "training cannot start from `adapter`; merge it with peft's merge_and_unload(), and start "
         "from the result");
  }
  return run_training(file, folder, options, make_backend(options.load), group);
}

std::string version() { return CLEARHEAD_VERSION; }

}  // namespace clearhead
