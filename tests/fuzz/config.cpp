#include "families/plan.h"
#include "generate/settings.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace clearhead;
  try {
    const Json config = Json::parse({reinterpret_cast<const char*>(data), size}, "config.json");
    const Blueprint blueprint = read_blueprint(config);
    count_parameters(blueprint);
    resolve_settings(config, {}, blueprint.spec.vocab, 5);
  } catch (const Error&) {
  }
  return 0;
}
