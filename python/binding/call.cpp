#include "call.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace clearhead::python {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxNesting = 16;

std::atomic<int> calls_in_flight = 0;
std::atomic<bool> exiting = false;
thread_local bool is_exiting_thread = false;
thread_local int nesting = 0;

[[noreturn]] void raise_python(PyObject* type, const char* message) {
  PyErr_SetString(type, message);
  throw nanobind::python_error();
}

void leave_if_exiting() {
  if (exiting && !is_exiting_thread) raise_python(PyExc_SystemExit, "the interpreter is exiting");
}

}  // namespace

Call::Call() {
  leave_if_exiting();
  if (nesting == kMaxNesting)
    raise_python(PyExc_RecursionError, "callbacks that run a model may nest only 16 deep");
  ++nesting;
  ++calls_in_flight;
}

Call::~Call() {
  --nesting;
  --calls_in_flight;
}

void end_calls() {
  exiting = is_exiting_thread = true;
  const nanobind::gil_scoped_release released;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(10);
  while (calls_in_flight > 0 && Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void check_signals() {
  // Taking the GIL can mean a wait of milliseconds, so it is not done at every layer.
  thread_local Clock::time_point next;
  const Clock::time_point now = Clock::now();
  if (now < next) return;
  next = now + std::chrono::milliseconds(100);
  const nanobind::gil_scoped_acquire gil;
  leave_if_exiting();
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace clearhead::python
