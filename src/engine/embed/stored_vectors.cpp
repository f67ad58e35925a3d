#include "embed/stored_vectors.h"

#include <filesystem>

#include "base/error.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

void check_prompt(const std::string& path, const Json& meta, const Model& model) {
  const Recipe& recipe = loaded(model).embedder.require().recipe();
  const std::string name = document_prompt_name(model);
  if (name.empty() || meta["prompt"].present() || meta["prompt_name"].truthy()) return;
  const auto usual = recipe.prompts.find(recipe.default_prompt);
  if (recipe.prompts.at(name) == (usual == recipe.prompts.end() ? "" : usual->second)) return;
  loaded(model).warn(
      fmt::format("{} was made without the model's {} prompt; for a better search, embed again "
                  "with `prompt_name={}`",
                  path, quote(name), name));
}

}  // namespace

VectorPaths::VectorPaths(std::string npy_path) : vectors(std::move(npy_path)) {
  const std::string stem = vectors.substr(0, vectors.size() - (vectors.ends_with(".npy") ? 4 : 0));
  meta = stem + ".meta.json";
  rows = stem + ".rows.jsonl";
}

Json read_vector_meta(const VectorPaths& paths) {
  Replacement::recover(paths.all());
  Json meta = is_file(paths.meta) ? Json::load(paths.meta) : Json::empty(paths.meta);
  if (meta["has_rows"].exists() && meta["format"].int_or(kVectorFormat) != kVectorFormat) {
    meta["format"].unsupported("version 1; a newer clearhead wrote these vectors");
  }
  return meta;
}

void check_stored_vectors(const VectorPaths& paths, const Model& model,
                          const EmbedOptions& options) {
  const Json meta = read_vector_meta(paths);
  const std::string& path = paths.vectors;
  if (!meta["format"].present()) return;
  if (meta["tokens"].truthy()) {
    fail(ErrorKind::invalid_argument,
         "{} holds a vector for each token, which a search cannot use; embed again with one vector "
         "for each text",
         path);
  }
  if (const std::string layer = meta["layer"].string_or("top"); layer != layer_name(options)) {
    fail(ErrorKind::invalid_argument, "{} was made {}, and the query must be too", path,
         layer == "top" ? "without `layer`" : "with `layer=" + layer + "`");
  }
  const auto both = [](const std::string& name, const std::string& revision) {
    return revision.empty() ? name : name + "@" + revision;
  };
  const std::string maker = both(meta["model"].string_or(""), meta["revision"].string_or(""));
  const std::string& commit = model.origin().revision;
  const std::string reader = both(lasting_name(model.origin()), commit);
  // A model may have a short name and a full one, but its commit is the same under both.
  const bool same =
      maker == reader || (!commit.empty() && meta["revision"].string_or("") == commit);
  const std::string base = meta["base"].string_or("");
  const auto commit_of = [](const std::string& name) { return name.substr(name.rfind('@') + 1); };
  if (same && commit_of(base) == commit_of(model.origin().base))
    return check_prompt(path, meta, model);
  const auto on = [](const std::string& name) { return name.empty() ? "" : " on " + name; };
  loaded(model).warn(fmt::format("{} was made with {}{}, not {}{}; their vectors may not match",
                                 path, maker, on(base), reader, on(model.origin().base)));
}

std::string lasting_name(const Origin& origin) {
  return origin.revision.empty() ? std::filesystem::weakly_canonical(origin.folder).string()
                                 : origin.model;
}

std::string layer_name(const EmbedOptions& options) {
  if (!options.layer) return "top";
  const std::optional<int> block = options.layer->block();
  return block ? std::to_string(*block) : "embed";
}

std::string document_prompt_name(const Model& model) {
  for (const char* name : {"document", "passage", "corpus"}) {
    if (loaded(model).embedder.require().recipe().prompts.contains(name)) return name;
  }
  return "";
}

}  // namespace clearhead
