// The field numbers are those of SentencePiece's sentencepiece_model.proto.
#include "text/spm_file.h"

#include <cmath>

#include "base/error.h"
#include "base/utf8.h"
#include "text/protobuf.h"
#include "text/vocabulary.h"

namespace clearhead {
namespace {

[[noreturn]] void refuse_spm(const SpmFile& file, std::string_view feature) {
  fail(ErrorKind::unsupported, "{} has {}, but clearhead does not support that", file.source,
       feature);
}

void read_spm_piece(ProtobufReader reader, SpmFile& file) {
  enum Field { kText = 1, kScore = 2, kType = 3 };
  enum Type { kNormal = 1, kUserDefined = 4, kByte = 6 };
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
  if (type == kUserDefined) refuse_spm(file, "the user-defined symbol " + quote(text));
  if (type != kNormal) return;
  if (file.pieces.size() > Vocabulary::kMaxId) reader.damaged("it has too many pieces");
  file.pieces.emplace_back(text);
  file.scores.push_back(score);
}

std::string spm_model_name(uint64_t type) {
  switch (type) {
    case 2: return "BPE";
    case 3: return "WORD";
    case 4: return "CHAR";
    default: return std::to_string(type);
  }
}

void read_trainer_spec(ProtobufReader reader, SpmFile& file) {
  enum Field { kModelType = 3, kWhitespaceAsSuffix = 24, kByteFallback = 35 };
  constexpr uint64_t kUnigram = 1;
  while (reader.next()) {
    if (reader.field() == kModelType && reader.as_integer() != kUnigram) {
      refuse_spm(file, "the model type " + spm_model_name(reader.as_integer()));
    }
    if (reader.field() == kWhitespaceAsSuffix && reader.as_bool()) {
      refuse_spm(file, "treat_whitespace_as_suffix on");
    }
    if (reader.field() == kByteFallback) file.byte_fallback = reader.as_bool();
  }
}

void read_normalizer_spec(ProtobufReader reader, SpmFile& file) {
  enum Field { kCharacterMap = 2, kDummyPrefix = 3, kRemoveExtra = 4, kEscapeWhitespaces = 5 };
  while (reader.next()) {
    if (reader.field() == kCharacterMap) file.character_map = reader.as_bytes();
    if (reader.field() == kDummyPrefix) file.add_dummy_prefix = reader.as_bool();
    if (reader.field() == kRemoveExtra) file.remove_extra_whitespaces = reader.as_bool();
    if (reader.field() == kEscapeWhitespaces && !reader.as_bool()) {
      refuse_spm(file, "escape_whitespaces off");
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
      refuse_spm(file, "a denormalizer");
    }
    has_normalizer = has_normalizer || reader.field() == kNormalizer;
  }
  // The normaliser comes last, so its absence shows a file that was cut between two fields.
  if (!has_normalizer) reader.damaged("it is cut short");
  if (file.pieces.empty()) reader.damaged("it has no pieces");
  return file;
}

}  // namespace clearhead
