#include "support/opaque_backend.h"

#include <sys/mman.h>

#include <initializer_list>
#include <stdexcept>

#include "base/function_ref.h"
#include "ops/reference.h"

namespace clearhead::test {
namespace {

class OpaqueBackend final : public Backend {
 public:
  OpaqueBackend() = default;
  OpaqueBackend(const OpaqueBackend&) = delete;
  OpaqueBackend& operator=(const OpaqueBackend&) = delete;
  ~OpaqueBackend() override { munmap(memory_, kBytes); }

  [[nodiscard]] std::string name() const override { return "opaque"; }
  [[nodiscard]] bool shares_host_memory() const override { return false; }
  [[nodiscard]] const Backward& backward() const override {
    throw std::logic_error("inference only");
  }

  [[nodiscard]] Buffer allocate(size_t bytes) const override {
    std::byte* start = memory_ + used_;
    used_ += round_up<size_t>(bytes + 1, kPage);
    if (used_ > kBytes) throw std::bad_alloc();
    return {start, [](std::byte*) {}};
  }
  [[nodiscard]] Buffer allocate_scratch(size_t bytes) const override { return allocate(bytes); }

  void copy(Tensor from, Tensor to) const override {
    on_device({}, [&] { inner_->copy(from, to); });
  }
  Matrix pack(const MatrixSource& source, Arena& arena) const override {
    const Tensor rows = arena.tensor(source.outputs, source.inputs);
    Arena host;
    Matrix matrix = inner_->pack(source, host);
    copy(Tensor::dense(static_cast<float*>(const_cast<void*>(matrix.data)), rows.rows, rows.cols),
         rows);
    matrix.data = rows.data;
    return matrix;
  }
  [[nodiscard]] Matrix from_output(Matrix matrix, int first) const override {
    return inner_->from_output(matrix, first);
  }
  void lookup(const Matrix& table, std::span<const int> ids, Tensor out) const override {
    on_device({table.data, out.data}, [&] { inner_->lookup(table, ids, out); });
  }
  void linear(Tensor x, const Matrix& weights, const Epilogue& then, Tensor out) const override {
    on_device({x.data, weights.data, then.bias, then.gate.data, then.residual.data, out.data},
              [&] { inner_->linear(x, weights, then, out); });
  }
  void elementwise(Tensor x, const Epilogue& then, Tensor out) const override {
    on_device({x.data, then.bias, then.gate.data, then.residual.data, out.data},
              [&] { inner_->elementwise(x, then, out); });
  }
  void norm(Tensor x, const NormOp& op, Tensor out) const override {
    on_device({x.data, op.gain, op.bias, op.scale_in.data, op.scale_out.data, out.data},
              [&] { inner_->norm(x, op, out); });
  }
  void edit(Tensor x, const EditOp& op) const override {
    on_device({x.data, op.value.data}, [&] { inner_->edit(x, op); });
  }
  void rotate(Tensor x, const RotaryOp& op) const override {
    on_device({x.data, op.cos_sin.data}, [&] { inner_->rotate(x, op); });
  }
  void softmax(Tensor x, Tensor out) const override {
    on_device({x.data, out.data}, [&] { inner_->softmax(x, out); });
  }
  void log_sum_exp(Tensor x, Tensor out) const override {
    on_device({x.data, out.data}, [&] { inner_->log_sum_exp(x, out); });
  }
  [[nodiscard]] size_t kv_bytes(HeadShape shape, int positions) const override {
    return inner_->kv_bytes(shape, positions);
  }
  void store_kv(HeadShape shape, std::span<const AttentionSpan> spans, Tensor keys,
                Tensor values) const override {
    on_device({keys.data, values.data}, [&] { inner_->store_kv(shape, spans, keys, values); });
  }
  void attention(const AttentionOp& op, Tensor out) const override {
    on_device({op.queries.data, op.distance_bias.data, out.data},
              [&] { inner_->attention(op, out); });
  }
  void attention_scores(const AttentionOp& op, const AttentionSpan& span, int head,
                        Tensor scores) const override {
    on_device({span.kv, scores.data}, [&] { inner_->attention_scores(op, span, head, scores); });
  }
  void attention_mix(const AttentionOp& op, const AttentionSpan& span, int head, Tensor pattern,
                     Tensor out) const override {
    on_device({span.kv, pattern.data, out.data},
              [&] { inner_->attention_mix(op, span, head, pattern, out); });
  }

 private:
  static constexpr size_t kBytes = size_t{1} << 32;
  static constexpr size_t kPage = 1 << 16;

  /// Opens the memory for as long as `work` takes. Each argument must lie in it, or be null.
  void on_device(std::initializer_list<const void*> arguments, FunctionRef<void()> work) const {
    for (const void* argument : arguments) {
      const auto offset =
          reinterpret_cast<uintptr_t>(argument) - reinterpret_cast<uintptr_t>(memory_);
      if (argument != nullptr && offset >= used_)
        throw std::logic_error("that is the host's memory");
    }
    mprotect(memory_, used_, PROT_READ | PROT_WRITE);
    work();
    mprotect(memory_, used_, PROT_NONE);
  }

  std::unique_ptr<Backend> inner_ = make_reference_backend();
  std::byte* memory_ = static_cast<std::byte*>(
      mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  mutable size_t used_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_opaque_backend() { return std::make_unique<OpaqueBackend>(); }

}  // namespace clearhead::test
