// The settings of sentence-transformers' Transformer module: sentence_bert_config.json.
#pragma once

#include "checkpoint/checkpoint.h"
#include "model/spec.h"

namespace clearhead {

struct ModuleSettings {
  int max_tokens = 0;
  bool lowercase = false;
};

enum class ModuleUse { embedder, cross_encoder };

/// Follows or refuses each setting, for a sentence embedder or a cross-encoder.
ModuleSettings read_module_settings(Checkpoint& checkpoint, const Spec& spec,
                                    const Json& tokenizer_config, ModuleUse use);

}  // namespace clearhead
