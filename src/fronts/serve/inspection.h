// A request's `keep` and `edits`.
#pragma once

#include <deque>
#include <vector>

#include "formats/json_writer.h"
#include "loaded/loaded_model.h"
#include "probes/capture.h"
#include "serve/allowance.h"

namespace clearhead::serve {

struct InspectionRequest {
  struct Kept {
    HookPoint point;
    Where where;
  };

  InspectionRequest(const Spec& spec, const Json& body, Allowance& allowance);

  std::vector<Kept> keep;
  Edits edits;
  double probe_bytes = 0;  ///< For each sequence, beside what is kept.
};

/// The same for one sequence.
class Inspection {
 public:
  Inspection(const LoadedModel& model, const InspectionRequest& request, Extent extent,
             Allowance& allowance);
  Inspection(const Inspection&) = delete;
  Inspection& operator=(const Inspection&) = delete;

  [[nodiscard]] std::span<Probe* const> probes() const { return probes_; }
  /// If anything was kept, writes it, with the tokens that the model read.
  void write(JsonWriter& json, const LoadedModel& model, std::span<const int> tokens,
             std::span<const int> source = {}) const;

 private:
  std::deque<Capture> captures_;
  Probes probes_;
};

}  // namespace clearhead::serve
