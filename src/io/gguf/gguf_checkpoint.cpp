#include "gguf/gguf_checkpoint.h"

#include <algorithm>

#include "base/error.h"
#include "gguf/gguf_config.h"
#include "gguf/gguf_location.h"
#include "gguf/gguf_tokenizer.h"

namespace clearhead {
namespace {

/// The first file's metadata, with the tensors of all.
GgufFile open_all(GgufLocation& location) {
  GgufFile model = GgufFile::open(location.path(0));
  const Json count = model.metadata["split.count"];
  if (std::max(count.int_or(1), 1) != location.files())
    count.reject("the file's name must say so, as in NAME-00001-of-00003.gguf; rename the files");
  (void)gguf_settings(model);  // An unknown architecture is refused before the rest downloads.
  for (int i = 1; i < location.files(); ++i) {
    GgufFile part = GgufFile::open(location.path(i));
    if (part.metadata["split.no"].as_int() != i)
      part.metadata["split.no"].reject("its name disagrees");
    model.tensors.merge(part.tensors);
    if (part.tensors.empty()) continue;
    fail(ErrorKind::bad_file, "{} has the tensor {}, which an earlier file has too",
         part.metadata.source(), quote(part.tensors.begin()->first));
  }
  // ggml drops an outer axis of one, which a model with one token type has.
  const auto types = model.tensors.find("token_types.weight");
  if (types != model.tensors.end() && types->second.shape.size() == 1)
    types->second.shape = {1, types->second.elements};
  const Json total = model.metadata["split.tensors.count"];
  if (total.present() && total.as_uint64() != model.tensors.size())
    total.reject(fmt::format("the files hold {}", model.tensors.size()));
  return model;
}

class GgufCheckpoint final : public Checkpoint {
 public:
  GgufCheckpoint(const std::string& name, const LoadOptions& options)
      : location_(name, options),
        file_(open_all(location_)),
        settings_(gguf_settings(file_)),
        keeps_precision_(options.dtype == kAutoDtype) {}

  [[nodiscard]] Origin origin() const override { return location_.origin(); }

  std::optional<Json> find_settings(const std::string& name) override {
    const auto found = settings_.find(name);
    return found == settings_.end() ? std::nullopt : std::optional(found->second);
  }

  Json settings(const std::string& name) override { return settings_.at(name); }

  TensorIndex tensors(const std::string& module) override {
    if (!module.empty()) return {{"linear.weight", file_.stored(module + ".weight")}};
    TensorIndex index;
    for (const auto& [name, tensor] : file_.tensors) {
      // The settings have these, or no forward pass reads them.
      if (is_in_settings(file_, name) || name.ends_with("cross_attn_rel_b.weight")) continue;
      StoredTensor& stored = index[name] = as_trained(name);
      if (keeps_precision_) stored.format = format_of(tensor);
    }
    return index;
  }

  // One that cannot be followed is refused at once, as no other tokenizer could take its place.
  std::variant<TokenizerFiles, Error> tokenizer(const Json& /*config*/) override {
    try {
      return gguf_tokenizer(file_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) throw;
      return error;
    }
  }

  std::optional<std::string> chat_template() override {
    const Json text = file_.metadata["tokenizer.chat_template"];
    return text.present() ? std::optional(text.as_string()) : std::nullopt;
  }

  [[nodiscard]] std::optional<Precision> own_precision() const override {
    static const std::map<int, const char*> kMixes = {{14, "Q4_K_S"}, {15, "Q4_K_M"},
                                                      {16, "Q5_K_S"}, {17, "Q5_K_M"},
                                                      {18, "Q6_K"},   {30, "IQ4_XS"}};
    std::map<std::string, uint64_t> weights;
    Precision precision;
    for (const auto& [name, tensor] : file_.tensors) {
      const Dtype format = format_of(tensor);
      // A small model's largest tensor is its table of tokens, which is often kept wider.
      if (name.find("blk.") != std::string::npos) weights[tensor.type->name] += tensor.elements;
      if (format != Dtype::f32) precision.activations = Dtype::bf16;
      precision.bytes += static_cast<double>(tensor.elements) *
                         (format == Dtype::int4 ? tensor.type->quantization.bytes_per_weight()
                                                : bytes_per_weight(format));
    }
    const auto most =
        std::ranges::max_element(weights, {}, [](const auto& each) { return each.second; });
    if (most != weights.end()) precision.name = most->first;
    const auto mix = kMixes.find(file_.metadata["general.file_type"].int_or(0));
    if (mix != kMixes.end()) precision.name = mix->second;
    return precision;
  }

  void remember(bool /*whole*/) override { location_.remember(); }

 private:
  /// bf16 cannot hold every f16, so that becomes f32.
  static Dtype format_of(const GgufTensor& tensor) {
    if (tensor.type->quantization) return Dtype::int4;
    return std::string_view(tensor.type->name) == "BF16" ? Dtype::bf16 : Dtype::f32;
  }

  /// Undoes what llama.cpp's converter did, so that weights and hook points keep their meaning.
  [[nodiscard]] StoredTensor as_trained(const std::string& name) const {
    const std::string& architecture = file_.metadata["general.architecture"].as_string();
    if (architecture.starts_with("gemma") && name.ends_with("norm.weight")) {
      StoredTensor gain{name, "F32", file_.tensors.at(name).shape, file_.tensors.at(name).elements};
      gain.compute = [plus_one = file_.stored(name)](uint64_t first, size_t count, float* into) {
        plus_one.read(first, count, into);
        for (size_t i = 0; i < count; ++i) into[i] -= 1;
      };
      return gain;
    }
    if (architecture != "llama" && architecture != "smollm3" &&
        !architecture.starts_with("granite"))
      return file_.stored(name);
    const Json config = settings_.at("config.json");
    const auto holds = [&](const char* part) { return name.find(part) != std::string::npos; };
    uint64_t heads = 0;
    if (holds(".attn_q.") || holds(".attn_qkv.")) heads += config["num_attention_heads"].as_int();
    if (holds(".attn_k.") || holds(".attn_qkv.")) heads += config["num_key_value_heads"].as_int();
    const uint64_t dim = config["head_dim"].as_int();
    return file_.stored(name, heads * dim, dim);
  }

  GgufLocation location_;
  GgufFile file_;
  std::map<std::string, Json> settings_;
  bool keeps_precision_;
};

}  // namespace

std::unique_ptr<Checkpoint> gguf_checkpoint(const std::string& name, const LoadOptions& options) {
  return std::make_unique<GgufCheckpoint>(name, options);
}

}  // namespace clearhead
