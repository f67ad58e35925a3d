#include "generate/encode_task.h"

#include "base/error.h"

namespace clearhead {

EncodeTask::EncodeTask(const LoadedModel& model, const Sequence& text, Finish finish)
    : model_(model.transformer),
      text_(text),
      finish_(std::move(finish)),
      cuts_(text.types.empty() ? allowed_cuts(model.spec().reader(), text.probes) : Cuts::nowhere) {
  text_.outputs = text_.size();
}

Task::Needs EncodeTask::needs() const {
  return {.stack = &model_.spec().reader(),
          .positions = cuts_ == Cuts::nowhere ? 0 : text_.size(),
          .cuts = cuts_};
}

void EncodeTask::next_sequences(Context& /*context*/, KvCache& cache,
                                std::vector<Sequence>& batch) {
  Sequence rest = text_.part(read_, pending(cache));
  if (cuts_ != Cuts::nowhere) rest.cache = &cache;
  batch.push_back(rest);
}

void EncodeTask::receive(Context& context, Tensor rows) {
  vectors_.resize(static_cast<size_t>(text_.size()) * rows.cols);
  const Tensor all = Tensor::dense(vectors_.data(), text_.size(), rows.cols);
  model_.backend().copy(rows, all.slice_rows(read_, rows.rows));
  read_ += rows.rows;
  if (read_ < all.rows) return;
  for (int row = 0; row < all.rows; ++row) require_finite(all.row(row)[0]);
  finish_(context, all);
  vectors_ = std::vector<float>();
}

std::optional<Report> EncodeTask::report() {
  return read_ == text_.size() ? std::optional(Report{.last = true}) : std::nullopt;
}

}  // namespace clearhead
