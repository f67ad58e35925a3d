#pragma once

#include "gguf/gguf_file.h"
#include "text/tokenizer_files.h"

namespace clearhead {

/// The tokenizer in a file's metadata, which gives llama.cpp's ids. Throws, naming it, for a kind
/// or a pre-tokenizer that clearhead does not know.
TokenizerFiles gguf_tokenizer(const GgufFile& file);

/// Many files name only one of the tokens that end a turn, or take them for plain text. So
/// llama.cpp knows these by sight.
bool ends_a_turn(std::string_view token);

}  // namespace clearhead
