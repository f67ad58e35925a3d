#include "cli/mpi_group.h"

#ifdef CLEARHEAD_HAS_MPI
#include <mpi.h>

#include <algorithm>
#include <exception>
#endif

namespace clearhead::cli {

#ifdef CLEARHEAD_HAS_MPI
namespace {

/// MPI's own handler ends the whole job if a call fails.
class MpiGroup final : public ProcessGroup {
 public:
  MpiGroup() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  // After an error the others may be waiting for us. To exit unfinalised has the launcher end them.
  ~MpiGroup() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void sum(std::span<float> values) const override { sum(values, MPI_FLOAT); }
  void sum(std::span<double> values) const override { sum(values, MPI_DOUBLE); }

  [[nodiscard]] std::string broadcast(std::string text) const override {
    auto length = static_cast<int>(text.size());
    MPI_Bcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD);
    text.resize(length);
    MPI_Bcast(text.data(), length, MPI_CHAR, 0, MPI_COMM_WORLD);
    return text;
  }

 private:
  template <typename Number>
  static void sum(std::span<Number> values, MPI_Datatype type) {
    constexpr size_t kAtOnce = size_t{1} << 22U;  // MPI takes as much again for its own buffers.
    for (size_t first = 0; first < values.size(); first += kAtOnce) {
      MPI_Allreduce(MPI_IN_PLACE, &values[first],
                    static_cast<int>(std::min(kAtOnce, values.size() - first)), type, MPI_SUM,
                    MPI_COMM_WORLD);
    }
  }

  int rank_ = 0;
  int size_ = 1;
};

}  // namespace
#endif

std::unique_ptr<ProcessGroup> join_group() {
#ifdef CLEARHEAD_HAS_MPI
  if (launched_copies() > 1) return std::make_unique<MpiGroup>();
#endif
  return std::make_unique<ProcessGroup>();
}

}  // namespace clearhead::cli
