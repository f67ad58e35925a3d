#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "formats/json_writer.h"
#include "generate/scheduler.h"
#include "serve/allowance.h"
#include "serve/chat/dialect.h"
#include "serve/metrics.h"

namespace clearhead::serve {

/// What the requests for one model share.
struct Engine {
  Engine(const NamedModel& named, const Settings& settings, Scheduler& scheduler, Metrics& metrics);

  const std::string name;
  const LoadedModel& model;
  const int input_limit;  ///< In tokens.
  const Deferred<ChatDialect> chat;

  // These are for all models.
  const Settings& settings;
  Scheduler& scheduler;
  Metrics& metrics;
};

/// One request that has been understood: its work, and how to word the results.
class Call {
 public:
  Call() = default;
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  virtual ~Call() = default;

  [[nodiscard]] virtual std::vector<Task*> tasks() = 0;
  [[nodiscard]] virtual bool is_stream() const { return false; }
  /// Only a stream writes anything here.
  virtual void take(Report&& /*report*/, const Output& /*output*/) {}
  /// Once every task has ended.
  virtual void finish(const Output& output) = 0;
};

std::unique_ptr<Call> read_completion(Engine& engine, const Json& body, Allowance& allowance);
std::unique_ptr<Call> read_chat(Engine& engine, const Json& body, Allowance& allowance);
std::unique_ptr<Call> read_response(Engine& engine, const Json& body, Allowance& allowance);
std::unique_ptr<Call> read_embedding(Engine& engine, const Json& body, Allowance& allowance);
std::unique_ptr<Call> read_rerank(Engine& engine, const Json& body, Allowance& allowance);
std::unique_ptr<Call> read_rerank_v2(Engine& engine, const Json& body, Allowance& allowance);
std::unique_ptr<Call> read_classify(Engine& engine, const Json& body, Allowance& allowance);

/// Such as "cmpl-3f9a…".
std::string fresh_id(std::string_view prefix);
int64_t unix_time();

}  // namespace clearhead::serve
