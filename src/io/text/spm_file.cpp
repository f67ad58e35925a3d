// The field numbers are those of SentencePiece's sentencepiece_model.proto.
#include "text/spm_file.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/file.h"
#include "text/protobuf.h"
#include "text/vocabulary.h"

namespace clearhead {
namespace {

void read_spm_piece(ProtobufReader reader, SpmFile& file) {
  enum Field { kText = 1, kScore = 2, kType = 3 };
  enum Type { kNormal = 1, kByte = 6 };
  std::string_view text;
  float score = 0;
  uint64_t type = kNormal;
  while (reader.next()) {
    if (reader.field() == kText) text = reader.as_bytes();
    if (reader.field() == kScore) score = reader.as_float();
    if (reader.field() == kType) type = reader.as_integer();
  }
  if (type < kNormal || type > kByte) reader.damaged("a piece is of no known type");
  if (text.empty() || valid_utf8_prefix(text) < text.size()) {
    reader.damaged("a piece is empty or not UTF-8");
  }
  if (!std::isfinite(score)) reader.damaged(fmt::format("{} has no finite score", quote(text)));
  if (file.pieces.size() > Vocabulary::kMaxId) reader.damaged("it has too many pieces");
  file.pieces.push_back({std::string(text), score, static_cast<SpmFile::Piece::Type>(type)});
}

std::string spm_model_name(uint64_t type) {
  switch (type) {
    case 3: return "WORD";
    case 4: return "CHAR";
    default: return std::to_string(type);
  }
}

void read_trainer_spec(ProtobufReader reader, SpmFile& file) {
  enum Field { kModelType = 3, kWhitespaceAsSuffix = 24, kByteFallback = 35 };
  enum SpecialField { kUnknownId = 40, kBosId, kEosId, kUnknownPiece = 45, kBosPiece, kEosPiece };
  enum ModelType { kUnigram = 1, kBpe = 2 };
  const auto name = [&](const char* role) {
    if (file.special.contains(role) && !reader.as_bytes().empty())
      file.special[role] = replace_invalid_utf8(reader.as_bytes());
  };
  const auto id = [&] { return static_cast<int32_t>(reader.as_integer()); };
  while (reader.next()) {
    if (reader.field() == kModelType) {
      file.is_bpe = reader.as_integer() == kBpe;
      if (!file.is_bpe && reader.as_integer() != kUnigram)
        file.refuse("the model type " + spm_model_name(reader.as_integer()));
    }
    if (reader.field() == kWhitespaceAsSuffix && reader.as_bool())
      file.refuse("treat_whitespace_as_suffix on");
    if (reader.field() == kByteFallback) file.byte_fallback = reader.as_bool();
    if (reader.field() == kUnknownId) file.unknown_id = id();
    if (reader.field() == kBosId && id() < 0) file.special.erase("bos_token");
    if (reader.field() == kEosId && id() < 0) file.special.erase("eos_token");
    if (reader.field() == kUnknownPiece) name("unk_token");
    if (reader.field() == kBosPiece) name("bos_token");
    if (reader.field() == kEosPiece) name("eos_token");
  }
}

void read_normalizer_spec(ProtobufReader reader, SpmFile& file) {
  enum Field { kCharacterMap = 2, kDummyPrefix = 3, kRemoveExtra = 4, kEscapeWhitespaces = 5 };
  while (reader.next()) {
    if (reader.field() == kCharacterMap) file.character_map = reader.as_bytes();
    if (reader.field() == kDummyPrefix) file.add_dummy_prefix = reader.as_bool();
    if (reader.field() == kRemoveExtra) file.remove_extra_whitespaces = reader.as_bool();
    if (reader.field() == kEscapeWhitespaces && !reader.as_bool()) {
      file.refuse("escape_whitespaces off");
    }
  }
}

}  // namespace

SpmFile SpmFile::parse(std::string_view bytes, const std::string& source) {
  enum Field { kPiece = 1, kTrainer = 2, kNormalizer = 3, kDenormalizer = 5 };
  SpmFile file{.source = source};
  bool has_normalizer = false;
  ProtobufReader reader(bytes, source);
  while (reader.next()) {
    if (reader.field() == kPiece) read_spm_piece(reader.as_message(), file);
    if (reader.field() == kTrainer) read_trainer_spec(reader.as_message(), file);
    if (reader.field() == kNormalizer) read_normalizer_spec(reader.as_message(), file);
    if (reader.field() == kDenormalizer && !reader.as_bytes().empty()) {
      file.refuse("a denormalizer");
    }
    has_normalizer = has_normalizer || reader.field() == kNormalizer;
  }
  // The normaliser comes last, so its absence shows a file that was cut between two fields.
  if (!has_normalizer) reader.damaged("it is cut short");
  if (std::ranges::count(file.pieces, Piece::Type::normal, &Piece::type) == 0)
    reader.damaged("it has no pieces");
  return file;
}

SpmFile SpmFile::load(const std::string& path) {
  constexpr uint64_t kMaxBytes = 100'000'000;
  const std::string bytes = read_file(path, kMaxBytes);
  // Llama 3 gave the same name to a list of base64 pieces, of which "!" is the first.
  if (bytes.starts_with("IQ== 0")) {
    fail(ErrorKind::unsupported,
         "{} is a tiktoken file, which clearhead does not read; save the tokenizer again with "
         "transformers, which writes tokenizer.json",
         path);
  }
  return parse(bytes, path);
}

void SpmFile::refuse(std::string_view feature) const {
  fail(ErrorKind::unsupported, "{} has {}, but clearhead does not support that", source, feature);
}

}  // namespace clearhead
