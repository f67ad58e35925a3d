// A GGUF file has the same names for its tensors whatever its family.
#include <set>

#include "base/string_util.h"
#include "families/family.h"

namespace clearhead {
namespace {

class GgufBinder {
 public:
  explicit GgufBinder(const Json& tensors) {
    for (const Json& name : tensors.items()) stored_.insert(name.as_string());
  }

  /// `side` starts the names of an encoder-decoder's stacks.
  Bindings stack(const std::string& side, const StackSpec& spec) {
    bindings_ = {{Role::tokens, "token_embd"},
                 {Role::positions, "position_embd"},
                 {Role::token_types, "token_types"},
                 {Role::distance_bias, side + "blk.0.attn_rel_b"}};
    block_ = side + "blk.{}.";
    last_layer_ = std::to_string(spec.depth() - 1);  // Some first layers lack a norm.
    add(Role::embedding_norm, "token_embd_norm");
    add(Role::final_norm, side + "output_norm");
    add_attention();
    add_mlp(spec.layers.back().mlp.gated);
    return bindings_;
  }

  [[nodiscard]] Binding binding(Role role, const std::string& name) const {
    return {role, name, has(name, ".bias")};
  }

 private:
  [[nodiscard]] bool has(const std::string& name, const char* suffix = ".weight") const {
    return stored_.contains(replace_all(name, "{}", last_layer_) + suffix);
  }
  void add(Role role, const std::string& name, Layout layout = Layout::out_in,
           Half half = Half::both) {
    bindings_.push_back({role, name, has(name, ".bias"), layout, half});
  }
  /// The name in a block that is `usual`, unless the file has the `other`.
  void add_either(Role role, const char* usual, const char* other) {
    add(role, block_ + (has(block_ + other) ? other : usual));
  }

  void add_attention() {
    add_either(Role::attention_norm, "attn_norm", "attn_output_norm");
    add_either(Role::attention_output, "attn_output", "attn_o");
    if (has(block_ + "attn_qkv")) add(Role::qkv, block_ + "attn_qkv");
    for (const auto& [role, name] : {std::pair{Role::query, "attn_q"},
                                     {Role::key, "attn_k"},
                                     {Role::value, "attn_v"},
                                     {Role::query_norm, "attn_q_norm"},
                                     {Role::key_norm, "attn_k_norm"},
                                     {Role::attention_output_norm, "post_attention_norm"},
                                     {Role::cross_norm, "cross_attn_norm"},
                                     {Role::cross_query, "cross_attn_q"},
                                     {Role::cross_key, "cross_attn_k"},
                                     {Role::cross_value, "cross_attn_v"},
                                     {Role::cross_output, "cross_attn_o"}}) {
      add(role, block_ + name);
    }
  }

  void add_mlp(bool gated) {
    add_either(Role::mlp_norm, "ffn_norm", "layer_output_norm");
    add(Role::mlp_output_norm, block_ + "post_ffw_norm");
    add(Role::mlp_down, block_ + "ffn_down");
    const bool fused = gated && !has(block_ + "ffn_gate");
    add(Role::mlp_up, block_ + (gated && !fused ? "ffn_gate" : "ffn_up"), Layout::out_in,
        fused ? Half::first : Half::both);
    add(Role::mlp_linear, block_ + "ffn_up", Layout::out_in, fused ? Half::second : Half::both);

    add(Role::router, block_ + "ffn_gate_inp");
    add(Role::expert_down, block_ + "ffn_down_exps", Layout::stacked);
    if (const std::string both = block_ + "ffn_gate_up_exps"; has(both)) {
      add(Role::expert_up, both, Layout::stacked, Half::first);
      add(Role::expert_linear, both, Layout::stacked, Half::second);
    }
    add(Role::expert_up, block_ + "ffn_gate_exps", Layout::stacked);
    add(Role::expert_linear, block_ + "ffn_up_exps", Layout::stacked);
  }

  std::set<std::string> stored_;
  std::string block_;
  std::string last_layer_;
  Bindings bindings_;
};

}  // namespace

void bind_gguf_names(const Json& config, Blueprint& blueprint) {
  GgufBinder binder(config["gguf_tensors"]);
  Spec& spec = blueprint.spec;
  const bool is_t5 = spec.family == "t5";
  blueprint.stack = binder.stack(spec.encoder ? "dec." : is_t5 ? "enc." : "", spec.stack);
  if (spec.encoder) blueprint.encoder = binder.stack("enc.", *spec.encoder);
  blueprint.head = {binder.binding(Role::head, "output")};
  blueprint.prefix = blueprint.other_prefix = "";
  blueprint.aliases = {};
  blueprint.stacked_experts = {};
  blueprint.from_gguf = true;

  // Llama 3's scaling is stored as what each pair's frequency is divided by.
  const Json divisors = config["gguf_rope_divisors"];
  for (LayerSpec& layer : spec.stack.layers) {
    std::vector<float>& frequencies = layer.attention.rotary.frequencies;
    if (!divisors.present() || frequencies.empty()) continue;
    if (divisors.size() != frequencies.size()) divisors.reject("there must be one for each pair");
    size_t pair = 0;
    for (const Json& divisor : divisors.items())
      frequencies[pair++] /= static_cast<float>(read_positive(divisor));
  }
}

}  // namespace clearhead
