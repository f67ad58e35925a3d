#include "generate/reading_task.h"

#include "base/error.h"

namespace clearhead {

ReadingTask::ReadingTask(const Transformer& model, const Sequence& text, Finish finish)
    : model_(model),
      text_(text),
      finish_(std::move(finish)),
      cuts_(text.types.empty() ? allowed_cuts(model.spec().reader(), text.probes) : Cuts::nowhere) {
  text_.outputs = text_.size();
}

Task::Needs ReadingTask::needs() const {
  return {.stack = &model_.spec().reader(),
          .positions = cuts_ == Cuts::nowhere ? 0 : text_.size(),
          .cuts = cuts_};
}

Sequence ReadingTask::unread(Context& /*context*/, KvCache& cache) {
  Sequence rest = text_.part(read_, backlog(cache));
  if (cuts_ != Cuts::nowhere) rest.cache = &cache;
  return rest;
}

void ReadingTask::receive(Context& context, Tensor rows) {
  vectors_.resize(static_cast<size_t>(text_.size()) * rows.cols);
  const Tensor all = Tensor::dense(vectors_.data(), text_.size(), rows.cols);
  model_.backend().copy(rows, all.slice_rows(read_, rows.rows));
  read_ += rows.rows;
  if (read_ < all.rows) return;
  for (int row = 0; row < all.rows; ++row) require_finite(all.row(row)[0]);
  finish_(context, all);
  vectors_ = std::vector<float>();
}

std::optional<Report> ReadingTask::report() {
  return read_ == text_.size() ? std::optional(Report{.last = true}) : std::nullopt;
}

}  // namespace clearhead
