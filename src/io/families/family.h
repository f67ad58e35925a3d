// The families, and the helpers that they read a config with.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "families/blueprint.h"
#include "families/rotary_settings.h"
#include "families/task_heads.h"

namespace clearhead {

Blueprint read_bart(const Json& config);
Blueprint read_bert(const Json& config);
Blueprint read_distilbert(const Json& config);
Blueprint read_gemma2(const Json& config);
Blueprint read_gemma3(const Json& config);
Blueprint read_gemma3_text(const Json& config);
Blueprint read_gpt2(const Json& config);
Blueprint read_gpt_neo(const Json& config);
Blueprint read_gpt_neox(const Json& config);
Blueprint read_granite(const Json& config);
Blueprint read_granite_moe(const Json& config);
Blueprint read_llama(const Json& config);
Blueprint read_marian(const Json& config);
Blueprint read_mistral(const Json& config);
Blueprint read_mixtral(const Json& config);
Blueprint read_modernbert(const Json& config);
Blueprint read_mpnet(const Json& config);
Blueprint read_olmo2(const Json& config);
Blueprint read_olmo3(const Json& config);
Blueprint read_olmoe(const Json& config);
Blueprint read_opt(const Json& config);
Blueprint read_phi3(const Json& config);
Blueprint read_qwen2(const Json& config);
Blueprint read_qwen3(const Json& config);
Blueprint read_qwen3_moe(const Json& config);
Blueprint read_roberta(const Json& config);
Blueprint read_smollm3(const Json& config);
Blueprint read_t5(const Json& config);

/// Changes a family's norms, positions, mask or residuals, as `clearhead train` can.
void apply_variation(const Json& variation, Blueprint& blueprint);

/// For the config that is made from a GGUF file, and lists its tensors.
void bind_gguf_names(const Json& config, Blueprint& blueprint);

/// Sizes past these are taken for damage, and refused before anything is allocated.
int read_width(const Json& json, int fallback);
int read_depth(const Json& json, int fallback);
int read_count(const Json& json, int fallback);  ///< Of tokens or positions.
double read_positive(const Json& json, std::optional<double> fallback = {});
float read_epsilon(const Json& json, double fallback);

/// Heads that share a width equally.
HeadShape split_heads(int width, const Json& heads, int fallback);
/// Gives a stack, whose side and heads are set, `depth` usual blocks: attention with its scores
/// scaled by 1/√d, cross-attention if it is an encoder's decoder, and an MLP.
void set_layers(StackSpec& stack, int depth, MlpSpec mlp,
                NormPlacement norm = NormPlacement::before);
/// Moves every sublayer's norm. A pre-norm stack ends in one more.
void place_norms(StackSpec& stack, NormPlacement norm);
void set_rotary(StackSpec& stack, const RotarySpec& rotary);
std::optional<Activation> find_activation(std::string_view name);
Activation read_activation(const Json& json, std::string_view fallback);

/// For each layer, whether it has a sliding window: as `layer_types` says, or else `usually`.
std::vector<bool> read_sliding_layers(const Json& config, int depth,
                                      FunctionRef<bool(int)> usually);
void set_windows(StackSpec& stack, const std::vector<bool>& sliding, int window);

/// An encoder-decoder's one embedding table may be saved under any of three names.
Aliases shared_embedding_aliases();

/// Refuses each of these settings if it is switched on.
void refuse(const Json& config, std::initializer_list<std::string_view> keys);

}  // namespace clearhead
