// The input is a SentencePiece model, as in Marian's source.spm or Mistral's tokenizer.model.
#include <cstdlib>

#include "text/marian.h"
#include "text/spm_conversion.h"

namespace {

void check_spm_pipeline(const clearhead::TextPipeline& pipeline) {
  const std::string_view text = ">>fr<< A bank,  ﬁne é e\u0301\t12 語🎉 ▁ ";
  const clearhead::Encoding tokens = pipeline.encode(text);
  for (const clearhead::EncodedToken& token : tokens) {
    if (token.bytes.begin > token.bytes.end || token.bytes.end > text.size()) std::abort();
  }
  (void)pipeline.decode(ids_of(tokens));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace clearhead;
  try {
    const SpmFile file = SpmFile::parse({reinterpret_cast<const char*>(data), size}, "source.spm");
    std::vector<std::string> pieces = {"<unk>"};
    for (const SpmFile::Piece& piece : file.pieces) pieces.push_back(piece.text);
    // Marian refuses BPE models and user-defined symbols, so it comes last.
    check_spm_pipeline(TextPipeline(plain_parts(file, {}, true)));
    check_spm_pipeline(TextPipeline(marian_parts(file, Vocabulary(std::move(pieces)), "<unk>")));
  } catch (const Error&) {
  }
  return 0;
}
