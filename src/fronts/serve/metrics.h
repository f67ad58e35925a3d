#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "generate/scheduler.h"

namespace clearhead::serve {

/// Safe to call on many threads.
class Metrics {
 public:
  /// There must be few routes, and none may need escaping.
  void count_request(std::string_view route, int status, double seconds);
  void count_tokens(uint64_t prompt, uint64_t generated);
  void count_first_token(double seconds);

  /// In Prometheus's text format.
  [[nodiscard]] std::string text(const Scheduler::Statistics& scheduler, int requests) const;

 private:
  struct Histogram {
    static constexpr std::array kSeconds = {0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                            1.0,  2.5,   5.0,  10.0, 30.0, 120.0};

    void add(double seconds);
    /// `label` is empty, or like `route="/health"`.
    [[nodiscard]] std::string text(std::string_view name, const std::string& label) const;

    std::array<uint64_t, kSeconds.size()> within{};
    uint64_t count = 0;
    double sum = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, uint64_t> requests_;
  std::map<std::string, Histogram> durations_;
  Histogram first_tokens_;
  uint64_t prompt_tokens_ = 0;
  uint64_t generated_tokens_ = 0;
};

}  // namespace clearhead::serve
