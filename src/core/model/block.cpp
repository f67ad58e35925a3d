// The transformer, written down once. A Tensor has one row for each token; `pass` runs each
// operation on the backend, and `tap` is where a reader or an edit gets its turn.
// Training runs this same code, while `pass` notes each operation on a tape.
#include "model/block.h"

namespace clearhead {
namespace {

/// Each token asks (query), is asked (key) and offers (value): softmax(QKᵀ/√d)·V for every head.
Tensor attend(Pass& pass, Tensor x, const AttentionWeights& weights) {
  const HeadShape shape = pass.stack().shape;
  const Tensor qkv = pass.linear(x, weights.qkv);
  Tensor q = qkv.slice_cols(0, shape.q_width());
  Tensor k = qkv.slice_cols(q.cols, shape.kv_width());
  const Tensor v = qkv.slice_cols(q.cols + k.cols, shape.kv_width());
  pass.tap(Module::attn, Site::q, q);
  pass.tap(Module::attn, Site::k, k);
  pass.tap(Module::attn, Site::v, v);

  if (pass.spec().qk_norm) {
    q = pass.norm_heads(q, weights.q_norm);
    k = pass.norm_heads(k, weights.k_norm);
  }
  if (pass.spec().positions.kind == PositionKind::rotary) {
    pass.tap(Module::attn, Site::rot_q, pass.rotate(q));
    pass.tap(Module::attn, Site::rot_k, pass.rotate(k));
  }
  return pass.tap(Module::attn, Site::z, pass.attention(q, k, v));
}

/// The same, but the keys and values are the encoder's: see offer_source.
Tensor attend_to_source(Pass& pass, Tensor x, const CrossAttentionWeights& weights) {
  const Tensor q = pass.tap(Module::cross_attn, Site::q, pass.linear(x, weights.q));
  return pass.tap(Module::cross_attn, Site::z, pass.cross_attention(q));
}

/// The first half of the feed-forward network: each token on its own, widened and bent.
Tensor expand(Pass& pass, Tensor x, const MlpWeights& weights) {
  Epilogue bend{.activation = pass.spec().activation};
  if (pass.spec().gated) {
    bend.gate = pass.tap(Module::mlp, Site::pre_linear, pass.linear(x, weights.linear));
  }
  return pass.tap(Module::mlp, Site::post,
                  pass.linear(x, weights.up, bend, Module::mlp, Site::pre));
}

/// How a part of the block reads the residual stream and adds to it. Its norm comes at one end.
struct Branch {
  Pass& pass;
  const NormWeights& norm;
  Module name;
  Module attention = Module::none;  ///< Set if what it adds is a sum over heads.

  [[nodiscard]] Tensor read(Tensor x) const {
    return pass.spec().placement == NormPlacement::before ? pass.norm(x, norm, name) : x;
  }
  [[nodiscard]] Tensor add(Tensor x, Tensor found, const LinearWeights& output, Site site) const {
    x = pass.write_back(pass.spec().residuals ? x : Tensor{}, found, output, attention, site);
    return pass.spec().placement == NormPlacement::after ? pass.norm(x, norm, name) : x;
  }
};

/// Normalise, attend, add; normalise, feed forward, add.
Tensor run_block(Pass& pass, Tensor input, const BlockWeights& block) {
  pass.tap(Site::resid_pre, input);

  const Branch self{pass, block.attention.norm, Module::ln1, Module::attn};
  Tensor z = attend(pass, self.read(input), block.attention);
  pass.settle_rows(input, z);
  Tensor x = pass.tap(Site::resid_mid, self.add(input, z, block.attention.output, Site::attn_out));

  if (pass.stack().has_cross_attention()) {
    const Branch cross{pass, block.cross.norm, Module::ln2, Module::cross_attn};
    z = attend_to_source(pass, cross.read(x), block.cross);
    x = pass.tap(Site::resid_mid_cross, cross.add(x, z, block.cross.output, Site::cross_attn_out));
  }

  const Branch mlp{pass, block.mlp.norm, mlp_norm(pass.stack())};
  const Tensor hidden = expand(pass, mlp.read(pass.spec().parallel ? input : x), block.mlp);
  return pass.tap(Site::resid_post, mlp.add(x, hidden, block.mlp.down, Site::mlp_out));
}

/// What a token is, plus where it stands.
Tensor embed(Pass& pass, const StackWeights& weights) {
  const Spec& spec = pass.spec();
  Tensor x = pass.tap(Site::embed, pass.lookup(weights.tokens, pass.ids(), spec.embedding_scale));
  if (spec.positions.has_table()) {
    x = pass.add(x, pass.tap(Site::pos_embed, pass.lookup(weights.positions, pass.positions())));
  }
  if (spec.token_types > 0) {
    const Tensor types = pass.lookup(weights.token_types, pass.types());
    x = pass.add(x, pass.tap(Site::token_type_embed, types));
  }
  if (spec.embedding_norm) x = pass.norm(x, weights.embedding_norm, Module::embed_ln);
  return pass.dropout(x, Site::embed);
}

}  // namespace

Tensor run_stack(Pass& pass, const StackWeights& weights) {
  Tensor x = pass.forked() ? Tensor{} : embed(pass, weights);
  for (int layer = pass.first_layer(); layer < pass.stack().depth(); ++layer) {
    x = run_block(pass, pass.enter_layer(layer, x), weights.blocks[layer]);
  }
  x = pass.enter_layer(HookPoint::kNoLayer, x);
  return pass.wanted_rows(Branch{pass, weights.final_norm, Module::ln_final}.read(x));
}

void offer_source(Pass& pass, Tensor source, const StackWeights& decoder) {
  const int width = pass.stack().shape.kv_width();
  for (int layer = 0; layer < pass.stack().depth(); ++layer) {
    const Tensor kv = pass.linear(pass.enter_layer(layer, source), decoder.blocks[layer].cross.kv);
    const Tensor k = pass.tap(Module::cross_attn, Site::k, kv.slice_cols(0, width));
    pass.offer(k, pass.tap(Module::cross_attn, Site::v, kv.slice_cols(width, width)));
  }
}

}  // namespace clearhead
