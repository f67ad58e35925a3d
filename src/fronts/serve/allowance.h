// What keeps memory bounded, however many requests come.
#pragma once

#include <mutex>
#include <string>

#include "serve/api.h"

namespace clearhead::serve {

/// All the requests that are running, waiting or being answered.
struct Load {
  std::mutex mutex;
  int requests = 0;
  size_t bytes = 0;
};

/// One request's share of the load. Memory is declared here before it is taken.
class Allowance {
 public:
  /// All requests together may hold so many times what one may.
  static constexpr int kShares = 16;

  /// Throws a 429 if there are too many requests.
  Allowance(Load& load, const Settings& settings);
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  /// Throws a 413 that names `param` if this request grows too large, or a 429 if all of them do.
  void spend(double bytes, const std::string& param,
             std::string_view advice = "ask for less at once");

 private:
  Load& load_;
  size_t limit_;
  size_t spent_ = 0;
};

}  // namespace clearhead::serve
