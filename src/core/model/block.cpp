// The transformer, written down once. A Tensor has one row for each token; `pass` runs each
// operation on the backend, and `tap` is a hook point, where a value can be read or edited.
// Training runs this same code, while `pass` notes each operation on a tape.
//
// Shapes: T tokens, D the model's width, H heads and G key/value heads of size d, M the MLP's
// width, E experts.
#include "model/block.h"

namespace clearhead {
namespace {

/// Self-attention: softmax(QKᵀ/√d)·V for every head.
Tensor attend(Pass& pass, Tensor x, const AttentionSpec& spec, const SublayerWeights& weights) {
  const HeadShape shape = pass.stack().shape;
  const Tensor qkv = pass.linear(x, weights.qkv);                      // [T, (H + 2G)·d]
  Tensor q = qkv.slice_cols(0, shape.q_width());                       // [T, H·d]
  Tensor k = qkv.slice_cols(q.cols, shape.kv_width());                 // [T, G·d]
  const Tensor v = qkv.slice_cols(q.cols + k.cols, shape.kv_width());  // [T, G·d]
  pass.tap_head_inputs(qkv, weights);
  pass.tap(Module::attn, Site::q, q);
  pass.tap(Module::attn, Site::k, k);
  pass.tap(Module::attn, Site::v, v);

  if (spec.qk_norm != QkNorm::none) {
    q = pass.norm_heads(q, weights.q_norm, spec.qk_norm);
    k = pass.norm_heads(k, weights.k_norm, spec.qk_norm);
  }
  if (spec.rotary) {
    pass.tap(Module::attn, Site::rot_q, pass.rotate(q, spec.rotary));
    pass.tap(Module::attn, Site::rot_k, pass.rotate(k, spec.rotary));
  }
  return pass.tap(Module::attn, Site::z, pass.attention(q, k, v, spec));  // [T, H·d]
}

/// Cross-attention: the same, but the keys and values are the encoder's. See project_source.
Tensor cross_attend(Pass& pass, Tensor x, const AttentionSpec& spec,
                    const SublayerWeights& weights) {
  const Tensor q = pass.tap(Module::cross_attn, Site::q, pass.linear(x, weights.q));  // [T, H·d]
  return pass.tap(Module::cross_attn, Site::z, pass.cross_attention(q, spec));        // [T, H·d]
}

/// The MLP's hidden layer, for each token on its own: activation(x·W), times x·V if it is gated.
Tensor mlp_hidden(Pass& pass, Tensor x, const MlpSpec& spec, const SublayerWeights& weights) {
  Epilogue then{.activation = spec.activation};
  if (spec.gated) {
    then.gate = pass.tap(Module::mlp, Site::pre_linear, pass.linear(x, weights.linear));  // [T, M]
  }
  const Tensor hidden = pass.linear(x, weights.up, Module::mlp, Site::pre, then);  // [T, M]
  return pass.tap(Module::mlp, Site::post, hidden);
}

/// A mixture of experts: Σ weight · expert(x), over the few experts that the router chooses for
/// each token. Each is a gated MLP, and runs on its own tokens' rows: A rows in all.
Tensor mix_experts(Pass& pass, Tensor x, const MlpSpec& spec, const SublayerWeights& weights) {
  const Tensor logits = pass.linear(x, weights.router);  // [T, E]
  Experts experts = pass.experts(spec, weights.experts);
  experts.route(pass.tap(Module::mlp, Site::router_logits, logits));

  const Tensor gate = experts.tap(Site::pre_linear, experts.linear(x, &ExpertWeights::linear));
  const Tensor hidden = experts.linear(x, &ExpertWeights::up, Site::pre,
                                       {.activation = spec.activation, .gate = gate});  // [A, M]
  return experts.combine(experts.project(experts.tap(Site::post, hidden)));             // [T, D]
}

/// What a sublayer computes, up to its output projection. Experts have projections of their own.
Tensor mix(Pass& pass, Tensor x, Mixer mixer, const LayerSpec& layer,
           const SublayerWeights& weights) {
  if (mixer == Mixer::attention) return attend(pass, x, layer.attention, weights);
  if (mixer == Mixer::cross_attention) return cross_attend(pass, x, layer.attention, weights);
  if (layer.mlp.experts) return mix_experts(pass, x, layer.mlp, weights);
  return mlp_hidden(pass, x, layer.mlp, weights);
}

/// Each sublayer reads the residual stream x, and adds to it: x = x + f(norm(x)).
Tensor run_block(Pass& pass, Tensor x, const LayerSpec& layer, const BlockWeights& block) {
  Tensor input = pass.tap(Site::resid_pre, x);  // [T, D]
  for (size_t i = 0; i < layer.sublayers.size(); ++i) {
    const auto [mixer, norm, output_norm, parallel] = layer.sublayers[i];
    const SublayerWeights& weights = block[i];
    const SublayerHooks hooks = sublayer_hooks(layer, i);

    Tensor h = parallel ? input : x;
    if (mixer == Mixer::mlp) h = pass.tap_copy(Site::mlp_in, h);
    if (norm == NormPlacement::before) h = pass.norm(h, weights.norm, hooks.norm);  // [T, D]
    h = mix(pass, h, mixer, layer, weights);  // [T, H·d or M]
    if (mixer == Mixer::attention) {          // From here on, each row is on its own.
      pass.select_rows(x, h);
      input = x;
    }

    const Tensor residual = pass.spec().residuals ? x : Tensor{};
    const bool is_projected = mixer == Mixer::mlp && layer.mlp.experts;
    if (output_norm || is_projected) {
      if (!is_projected) h = pass.project(h, weights.output, hooks.mixer);  // [T, D]
      if (output_norm) h = pass.norm(h, weights.output_norm, hooks.output_norm);
      x = pass.add_to_stream(residual, h, hooks.output);
    } else {
      x = pass.project_and_add(residual, h, weights.output, hooks);  // [T, D]
    }
    if (norm == NormPlacement::after) x = pass.norm(x, weights.norm, hooks.norm);
    if (hooks.stream) pass.tap(*hooks.stream, x);
  }
  return x;
}

/// What a token is, plus where it stands.
Tensor embed(Pass& pass, const StackWeights& weights) {
  const Spec& spec = pass.spec();
  Tensor x = pass.lookup(weights.tokens, pass.rows().ids(), spec.embedding_scale);  // [T, D]
  if (spec.embedding_width > 0) x = pass.linear(x, weights.token_projection);
  pass.tap(Site::embed, x);
  if (spec.positions.kind != PositionKind::none) {
    const Tensor positions = pass.lookup(weights.positions, pass.rows().positions());  // [T, D]
    x = pass.add(x, pass.tap(Site::pos_embed, positions));
  }
  if (spec.token_types > 0) {
    const Tensor types = pass.lookup(weights.token_types, pass.rows().types());  // [T, D]
    x = pass.add(x, pass.tap(Site::token_type_embed, types));
  }
  if (spec.embedding_norm) x = pass.norm(x, weights.embedding_norm, Module::embed_ln);
  return pass.dropout(x, Site::embed);
}

Tensor final_vectors(Pass& pass, Tensor x, const StackWeights& weights) {
  x = pass.enter_layer(HookPoint::kNoLayer, x);
  if (pass.stack().final_norm) x = pass.norm(x, weights.final_norm, Module::ln_final);
  return pass.wanted_rows(x);
}

}  // namespace

Tensor run_stack(Pass& pass, const StackWeights& weights) {
  const StackSpec& stack = pass.stack();
  Tensor x = pass.rows().forked() ? Tensor{} : embed(pass, weights);  // [T, D]
  for (int layer = pass.rows().first_layer(); layer < pass.layers_needed(); ++layer) {
    x = run_block(pass, pass.enter_layer(layer, x), stack.layers[layer], weights.blocks[layer]);
  }
  return final_vectors(pass, x, weights);
}

Tensor run_layer(Pass& pass, const StackWeights& weights, int layer, Tensor x) {
  if (layer == 0) x = embed(pass, weights);
  x = run_block(pass, pass.enter_layer(layer, x), pass.stack().layers[layer],
                weights.blocks[layer]);
  return layer + 1 < pass.stack().depth() ? x : final_vectors(pass, x, weights);
}

void project_source(Pass& pass, Tensor source, const StackWeights& decoder) {
  const int width = pass.stack().shape.kv_width();
  for (int layer = 0; layer < pass.stack().depth(); ++layer) {
    const Tensor x = pass.enter_layer(layer, source);  // [source tokens, D]
    for (const SublayerWeights& weights : decoder.blocks[layer]) {
      if (!weights.kv.matrix) continue;
      const Tensor kv = pass.linear(x, weights.kv);  // [source tokens, 2G·d]
      const Tensor k = pass.tap(Module::cross_attn, Site::k, kv.slice_cols(0, width));
      const Tensor v = pass.tap(Module::cross_attn, Site::v, kv.slice_cols(width, width));
      pass.store_cross_kv(k, v);
    }
  }
}

}  // namespace clearhead
