// What keeps the engine and the interpreter from tripping over each other.
#pragma once

namespace clearhead::python {

/// Lasts for one call from Python. It bounds how deep callbacks may nest, and lets the interpreter
/// wait for it at exit, which would otherwise end a daemon thread in the middle of C++ code.
class Call {
 public:
  Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();
};

/// For atexit: other threads' calls now raise SystemExit, and this waits for them to do so.
void end_calls();
/// Raises KeyboardInterrupt, or whatever else a signal's handler does. Needs no GIL.
void check_signals();

}  // namespace clearhead::python
