#include "serve/metrics.h"

#include <fmt/format.h>

namespace clearhead::serve {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP clearhead_{0} {2}\n# TYPE clearhead_{0} {1}\n", name, type, help);
}

std::string figure(std::string_view name, uint64_t value, std::string_view help) {
  return heading(name, name.ends_with("_total") ? "counter" : "gauge", help) +
         fmt::format("clearhead_{} {}\n", name, value);
}

}  // namespace

void Metrics::Histogram::add(double seconds) {
  for (size_t i = 0; i < within.size(); ++i) within[i] += seconds <= kSeconds[i] ? 1 : 0;
  ++count;
  sum += seconds;
}

std::string Metrics::Histogram::text(std::string_view name, const std::string& label) const {
  const auto bucket = [&](auto bound, uint64_t value) {
    return fmt::format("clearhead_{}_bucket{{{}{}le=\"{}\"}} {}\n", name, label,
                       label.empty() ? "" : ",", bound, value);
  };
  std::string lines;
  for (size_t i = 0; i < within.size(); ++i) lines += bucket(kSeconds[i], within[i]);
  return lines + bucket("+Inf", count) +
         fmt::format("clearhead_{0}_sum{1} {2}\nclearhead_{0}_count{1} {3}\n", name,
                     label.empty() ? "" : "{" + label + "}", sum, count);
}

void Metrics::count_request(std::string_view route, int status, double seconds) {
  const std::lock_guard lock(mutex_);
  ++requests_[{std::string(route), status}];
  durations_[std::string(route)].add(seconds);
}

void Metrics::count_tokens(uint64_t prompt, uint64_t generated) {
  const std::lock_guard lock(mutex_);
  prompt_tokens_ += prompt;
  generated_tokens_ += generated;
}

void Metrics::count_first_token(double seconds) {
  const std::lock_guard lock(mutex_);
  first_tokens_.add(seconds);
}

std::string Metrics::text(const Scheduler::Statistics& scheduler, int requests) const {
  const std::lock_guard lock(mutex_);
  std::string lines = heading("requests_total", "counter", "Requests that have ended.");
  for (const auto& [key, count] : requests_) {
    lines += fmt::format("clearhead_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", key.first,
                         key.second, count);
  }
  lines += heading("request_seconds", "histogram", "From a request's arrival to its last byte.");
  for (const auto& [route, histogram] : durations_)
    lines += histogram.text("request_seconds", fmt::format("route=\"{}\"", route));
  lines += heading("first_token_seconds", "histogram", "From arrival to a choice's first token.");
  lines += first_tokens_.text("first_token_seconds", "");
  return lines + figure("prompt_tokens_total", prompt_tokens_, "In requests that were answered.") +
         figure("generated_tokens_total", generated_tokens_, "In requests that were answered.") +
         figure("passes_total", scheduler.passes, "Passes over the weights.") +
         figure("read_tokens_total", scheduler.tokens_read, "Tokens in those passes.") +
         figure("reused_tokens_total", scheduler.tokens_reused, "Prompt tokens not read again.") +
         figure("requests_open", requests, "Requests that are running, waiting or being sent.") +
         figure("sequences_running", scheduler.running, "Sequences in the batch.") +
         figure("sequences_waiting", scheduler.waiting, "Sequences that wait for a place in it.") +
         figure("cache_bytes", scheduler.cache_bytes, "Set aside for keys and values.");
}

}  // namespace clearhead::serve
