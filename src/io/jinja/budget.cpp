#include "jinja/budget.h"

#include <algorithm>

#include "base/error.h"

namespace clearhead::jinja {
namespace {

struct Account {
  size_t allowed_steps = 0;  // Zero outside a render.
  size_t steps = 0;
  size_t bytes = 0;
  int depth = 0;
};

thread_local Account account;

}  // namespace

Budget::Budget(size_t variables_bytes) {
  account = {std::min(kMaxSteps, kBaseSteps + kStepsPerVariablesByte * variables_bytes)};
}

Budget::~Budget() { account = {}; }

void spend(size_t steps) {
  if (account.allowed_steps == 0) return;
  account.steps += steps;
  if (account.steps > account.allowed_steps) {
    fail(ErrorKind::too_large, "rendering takes more than {} steps", account.allowed_steps);
  }
}

void claim_memory(size_t bytes) {
  if (account.allowed_steps == 0) return;
  if (bytes > kMaxMemoryBytes - account.bytes) {
    fail(ErrorKind::too_large, "rendering needs more than {} MiB of memory", kMaxMemoryBytes >> 20);
  }
  spend_on_bulk(bytes);
  account.bytes += bytes;
}

void release_memory(size_t bytes) noexcept { account.bytes -= std::min(bytes, account.bytes); }

Descent::Descent() {
  spend(1);
  if (account.depth == kMaxEvaluationDepth) {
    fail(ErrorKind::too_large, "rendering recurses more than {} levels deep", kMaxEvaluationDepth);
  }
  ++account.depth;
}

Descent::~Descent() { --account.depth; }

}  // namespace clearhead::jinja
