// The transformer, written down once. A Tensor has one row for each token; `pass` runs each
// operation on the backend, and `tap` is where a reader or an edit gets its turn.
#include "model/block.h"

namespace clearhead {
namespace {

/// Each token asks (query), is asked (key) and offers (value): softmax(QKᵀ/√d)·V for every head.
Tensor attend(Pass& pass, Tensor x, const AttentionWeights& weights) {
  const HeadShape shape = pass.stack().shape;
  const int kv_width = shape.kv_heads * shape.dim;
  const Tensor qkv = pass.linear(x, weights.qkv);
  const Tensor q = qkv.slice_cols(0, shape.heads * shape.dim);
  const Tensor k = qkv.slice_cols(q.cols, kv_width);
  const Tensor v = qkv.slice_cols(q.cols + kv_width, kv_width);
  pass.tap(Module::attn, Site::q, q);
  pass.tap(Module::attn, Site::k, k);
  pass.tap(Module::attn, Site::v, v);
  return pass.tap(Module::attn, Site::z, pass.attention(q, k, v));
}

/// The first half of the feed-forward network: each token on its own, widened and bent.
Tensor expand(Pass& pass, Tensor x, const MlpWeights& weights) {
  const Tensor hidden =
      pass.linear(x, weights.up, {.activation = pass.spec().activation}, Module::mlp, Site::pre);
  return pass.tap(Module::mlp, Site::post, hidden);
}

/// Normalise, attend, add; normalise, feed forward, add.
Tensor run_block(Pass& pass, Tensor x, const BlockWeights& block) {
  pass.tap(Site::resid_pre, x);

  Tensor z = attend(pass, pass.norm(x, block.attention.norm, Module::ln1), block.attention);
  pass.drop_unwanted_rows(x, z);
  x = pass.linear(z, block.attention.output, {.residual = x}, Module::none, Site::attn_out);
  pass.tap(Site::resid_mid, x);

  const Tensor hidden = expand(pass, pass.norm(x, block.mlp.norm, Module::ln2), block.mlp);
  x = pass.linear(hidden, block.mlp.down, {.residual = x}, Module::none, Site::mlp_out);
  return pass.tap(Site::resid_post, x);
}

/// What a token is, plus where it stands.
Tensor embed(Pass& pass, const Weights& weights) {
  const Tensor tokens = pass.tap(Site::embed, pass.lookup(weights.tokens, pass.ids()));
  const Tensor places = pass.lookup(weights.stack.positions, pass.positions());
  return pass.add(tokens, pass.tap(Site::pos_embed, places));
}

}  // namespace

Tensor run_stack(Pass& pass, const Weights& weights) {
  Tensor x = embed(pass, weights);
  for (int layer = 0; layer < pass.stack().depth(); ++layer) {
    x = pass.enter_layer(layer, x);
    x = run_block(pass, x, weights.stack.blocks[layer]);
  }
  x = pass.enter_layer(HookPoint::kNoLayer, x);
  return pass.wanted_rows(pass.norm(x, weights.stack.final_norm, Module::ln_final));
}

}  // namespace clearhead
