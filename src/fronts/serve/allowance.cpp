#include "serve/allowance.h"

#include "base/error.h"
#include "serve/fault.h"

namespace clearhead::serve {

Allowance::Allowance(Load& load, const Settings& settings)
    : load_(load), limit_(size_t{1'000'000} * settings.request_mb) {
  const std::lock_guard lock(load_.mutex);
  if (load_.requests >= settings.requests) {
    throw Fault(429, fmt::format("the server has {} requests already; try again", load_.requests),
                "", "queue_full");
  }
  ++load_.requests;
}

Allowance::~Allowance() {
  const std::lock_guard lock(load_.mutex);
  --load_.requests;
  load_.bytes -= spent_;
}

void Allowance::spend(double bytes, const std::string& param, std::string_view advice) {
  if (const double total = static_cast<double>(spent_) + bytes;
      total > static_cast<double>(limit_)) {
    throw Fault(413,
                fmt::format("with {}, the request needs {} or more, but one may hold {}; {}", param,
                            format_bytes(total), format_bytes(static_cast<double>(limit_)), advice),
                param, "request_too_large");
  }
  const auto more = static_cast<size_t>(bytes);
  const std::lock_guard lock(load_.mutex);
  if (load_.bytes + more > kShares * limit_)
    throw Fault(429, "the server holds too many large requests; try again", "", "queue_full");
  load_.bytes += more;
  spent_ += more;
}

}  // namespace clearhead::serve
