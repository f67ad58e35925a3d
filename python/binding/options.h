// Each options struct from keyword arguments of the same names.
#pragma once

#include "from_python.h"

namespace clearhead::python {

void fill(const Keywords& given, LoadOptions& options);
void fill(const Keywords& given, RunOptions& options);
void fill(const Keywords& given, AttendOptions& options);
void fill(const Keywords& given, PredictOptions& options);
void fill(const Keywords& given, ScoreOptions& options);
void fill(const Keywords& given, GenerateOptions& options);
void fill(const Keywords& given, ChatOptions& options);
void fill(const Keywords& given, EmbedOptions& options);
void fill(const Keywords& given, CompareOptions& options);
void fill(const Keywords& given, SearchOptions& options);
void fill(const Keywords& given, ClassifyOptions& options);
void fill(const Keywords& given, PatchOptions& options);
void fill(const Keywords& given, LensOptions& options);
void fill(const Keywords& given, HeadsOptions& options);
void fill(const Keywords& given, GradientOptions& options);
void fill(const Keywords& given, AttributeOptions& options);
void fill(const Keywords& given, TrainOptions& options);
void fill(const Keywords& given, ViewOptions& options);
void fill(const Keywords& given, BlendOptions& options);
void fill(const Keywords& given, AttentionOptions& options);

template <typename Options>
Options options_from(const nb::dict& keywords) {
  Options options;
  fill(Keywords(keywords), options);
  return options;
}

}  // namespace clearhead::python
