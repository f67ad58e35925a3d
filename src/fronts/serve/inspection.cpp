#include "serve/inspection.h"

#include <algorithm>

#include "api/json_options.h"
#include "base/error.h"
#include "serve/fault.h"
#include "serve/fields.h"

namespace clearhead::serve {
namespace {

constexpr size_t kMaxEntries = 1024;
constexpr size_t kMaxEditedPoints = 256;  // Each makes a pass longer for everyone.

double bytes_of_probe(const Hook& hook) {
  return static_cast<double>(512 + 16 * (hook.where.heads.size() + hook.where.positions.size() +
                                         hook.where.indices.size()));
}

/// A result has no labels, so its axes must be just as they were asked for.
Region exact_region(const Spec& spec, HookPoint point, const Where& where, Extent extent) {
  Region region(spec, point, where, extent);
  if (region.where().heads.size() < where.heads.size() ||
      region.where().positions.size() < where.positions.size() ||
      region.where().indices.size() < where.indices.size())
    fail(ErrorKind::invalid_argument, "a head, a position or an index of {} is given twice",
         point.name());
  return region;
}

}  // namespace

InspectionRequest::InspectionRequest(const Spec& spec, const Json& body, Allowance& allowance) {
  const Json kept = body["keep"];
  size_t index = 0;
  for (const Json& entry :
       kept.is_string() ? std::vector{kept} : items_up_to(kept, "keep", kMaxEntries)) {
    blame(fmt::format("keep[{}]", index++), [&] {
      if (entry.is_object()) refuse_unknown(entry, "hook heads positions indices");
      const Hook hook = read_hook(entry);
      for (const HookPoint point : match_hook_points(spec, hook.name)) {
        if (std::ranges::count(keep, point, &Kept::point) > 0)
          fail(ErrorKind::invalid_argument, "{} is kept already, by an earlier entry",
               point.name());
        allowance.spend(bytes_of_probe(hook), "keep");
        probe_bytes += bytes_of_probe(hook);
        keep.push_back({point, hook.where});
      }
    });
  }
  size_t edited = 0;
  for (const Json& entry : items_up_to(body["edits"], "edits", kMaxEditedPoints)) {
    blame(fmt::format("edits[{}]", edits.size()), [&] {
      const Edit& edit = edits.emplace_back(read_edit(entry));
      const size_t points = match_hook_points(spec, edit.hook.name).size();
      edited += points;
      if (edited > kMaxEditedPoints)
        fail(ErrorKind::too_large, "the edits so far touch {} hook points, but the limit is {}",
             edited, kMaxEditedPoints);
      probe_bytes += bytes_of_probe(edit.hook) * static_cast<double>(points);
      allowance.spend(static_cast<double>(sizeof(float) * edit.value.size()), "edits");
    });
  }
}

Inspection::Inspection(const LoadedModel& model, const InspectionRequest& request, Extent extent,
                       Allowance& allowance) {
  allowance.spend(request.probe_bytes, request.edits.empty() ? "keep" : "edits");
  for (size_t i = 0; i < request.edits.size(); ++i)
    blame(fmt::format("edits[{}]", i),
          [&] { model.add_edits(probes_, {request.edits[i]}, extent); });
  blame("keep", [&] {
    std::vector<Region> regions;
    regions.reserve(request.keep.size());
    for (const auto& [point, where] : request.keep)
      regions.push_back(exact_region(model.spec(), point, where, extent));
    // Twice, as each is trimmed into a copy.
    allowance.spend(2 * sizeof(float) * count_floats(regions), "keep",
                    extent.most.tokens > extent.prompt.tokens
                        ? "keep fewer heads or positions, or lower max_tokens"
                        : "keep fewer heads or positions");
    for (const Region& region : regions) probes_.add(captures_.emplace_back(region));
  });
}

void Inspection::write(JsonWriter& json, const LoadedModel& model, std::span<const int> tokens,
                       std::span<const int> source) const {
  if (captures_.empty()) return;
  json.field("tokens", model.labels({tokens.begin(), tokens.end()}));
  if (!source.empty()) json.field("source_tokens", model.labels({source.begin(), source.end()}));
  const auto size = static_cast<int>(tokens.size());
  const Lengths reached{size, source.empty() ? size : static_cast<int>(source.size())};
  json.key("kept").open('{');
  for (const Capture& capture : captures_)
    json.field(capture.point().name(), capture.trimmed(reached));
  json.close('}');
}

}  // namespace clearhead::serve
