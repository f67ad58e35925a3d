// OpenAI's API over some models: JSON in and JSON out, with no word of HTTP but its status codes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "clearhead/model.hpp"

namespace clearhead::serve {

struct Settings {
  int batch = 32;
  int requests = 128;         ///< Running or waiting.
  int encoder_tokens = 2048;  ///< An encoder reads a text in one pass, which others must wait out.
  int cache_mb = 2048;
  int request_mb = 64;    ///< For one request's tokens and results.
  bool truncate = false;  ///< These two hold unless a request says otherwise.
  bool separate_reasoning = false;
  bool ignore_tools = false;  ///< Where the model has no way to call them, and none is required.
};

struct NamedModel {
  std::string name;  ///< What requests call it.
  Model model;
};

enum class Route { completions, chat, responses, embeddings, rerank, rerank_v2, classify };

/// It may throw to abandon the request.
using Output = std::function<void(std::string_view)>;

struct Reply {
  bool is_stream = false;  ///< Of server-sent events. Otherwise the work is done already.
  /// Call it once. Until it is destroyed, the request counts against the limits.
  std::function<void(const Output&)> write;
};

struct Server;

/// Safe to call on many threads. What goes wrong with a request is thrown as a Fault.
class Api {
 public:
  Api(const std::vector<NamedModel>& models, const Settings& settings);
  ~Api();

  /// `heartbeat` is called while the request waits, and may throw to abandon it.
  [[nodiscard]] Reply accept(Route route, std::string_view body,
                             std::function<void()> heartbeat) const;
  [[nodiscard]] std::string list_models() const;
  [[nodiscard]] std::string describe_model(std::string_view name) const;

  /// Records an answer or a refusal, for `metrics`.
  void count(std::string_view route, int status, double seconds) const;
  /// In Prometheus's text format.
  [[nodiscard]] std::string metrics() const;

 private:
  std::unique_ptr<Server> server_;
};

}  // namespace clearhead::serve
