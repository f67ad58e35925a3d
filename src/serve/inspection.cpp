#include "serve/inspection.h"

#include <limits>

#include "base/error.h"
#include "serve/fault.h"
#include "serve/fields.h"

namespace clearhead::serve {
namespace {

constexpr size_t kMaxEntries = 1024;
constexpr size_t kMaxName = 200;

Hook read_hook(const Json& entry) {
  const Json name = entry.is_object() ? entry["hook"] : entry;
  if (!name.is_string() || name.as_string().size() > kMaxName)
    name.reject("the name of a hook point is expected");
  if (!entry.is_object()) return name.as_string();
  return {name.as_string(), {entry["heads"].as_ints(), entry["positions"].as_ints(-Json::kIntMax)}};
}

void flatten(const Json& value, std::span<const size_t> shape, std::vector<float>& into) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (shape.empty()) {
    if (!value.is_number() || std::abs(value.as_number()) > kLargest)
      value.reject("a number that fits 32 bits is expected");
    return into.push_back(static_cast<float>(value.as_number()));
  }
  if (!value.is_array() || value.size() != shape[0])
    value.reject(fmt::format("a list of {} is expected, like those beside it", shape[0]));
  for (const Json& item : value.items()) flatten(item, shape.subspan(1), into);
}

Array read_array(const Json& value) {
  std::vector<size_t> shape;
  for (Json inner = value; inner.is_array(); inner = inner.first()) shape.push_back(inner.size());
  std::vector<float> numbers;
  flatten(value, shape, numbers);
  return {shape, numbers};
}

Edit read_edit(const Json& entry) {
  refuse_unknown(entry, "op hook heads positions value");
  Edit edit{read_hook(entry)};
  const std::string op = entry["op"].as_string();
  if (op == "zero") {
    if (entry["value"].present()) entry["value"].reject("zero takes no value");
    return zero(edit.hook.name, edit.hook.where);
  }
  if (op != "replace" && op != "add" && op != "scale")
    entry["op"].unsupported("zero, replace, add and scale");
  edit.kind = op == "add"     ? Edit::Kind::add
              : op == "scale" ? Edit::Kind::scale
                              : Edit::Kind::replace;
  edit.value = read_array(entry["value"]);
  return edit;
}

double bytes_of_probes(const Spec& spec, const Hook& hook) {
  const size_t each = 512 + 16 * (hook.where.heads.size() + hook.where.positions.size());
  return static_cast<double>(each * match_hook_points(spec, hook.name).size());
}

}  // namespace

InspectionRequest::InspectionRequest(const Spec& spec, const Json& body, Allowance& allowance) {
  const Json kept = body["keep"];
  for (const Json& entry :
       kept.is_string() ? std::vector{kept} : items_up_to(kept, "keep", kMaxEntries)) {
    blame(fmt::format("keep[{}]", keep.size()), [&] {
      if (entry.is_object()) refuse_unknown(entry, "hook heads positions");
      probe_bytes += bytes_of_probes(spec, keep.emplace_back(read_hook(entry)));
    });
  }
  for (const Json& entry : items_up_to(body["edits"], "edits", kMaxEntries)) {
    blame(fmt::format("edits[{}]", edits.size()),
          [&] { probe_bytes += bytes_of_probes(spec, edits.emplace_back(read_edit(entry)).hook); });
    allowance.spend(static_cast<double>(sizeof(float) * edits.back().value.size()), "edits");
  }
}

Inspection::Inspection(const Spec& spec, const InspectionRequest& request, Extent extent,
                       Allowance& allowance) {
  allowance.spend(request.probe_bytes, request.edits.empty() ? "keep" : "edits");
  for (size_t i = 0; i < request.edits.size(); ++i)
    blame(fmt::format("edits[{}]", i),
          [&] { probes_.add_edits(spec, {request.edits[i]}, extent); });
  blame("keep", [&] {
    const std::vector<Region> regions = resolve_regions(spec, request.keep, extent);
    // Twice, as each is trimmed into a copy.
    allowance.spend(2 * sizeof(float) * count_floats(regions), "keep");
    for (const Region& region : regions) probes_.add(captures_.emplace_back(region));
  });
}

void Inspection::write(JsonWriter& json, const Model::Impl& model, std::span<const int> tokens,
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
