// What every long call shares: its thread count, and running without the GIL.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_CALL_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_CALL_H_

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>

#include "ndwire/options.h"
#include "src/bindings/python/errors.h"

namespace ndwire::python {

// The value of a Python or NumPy integer, clamped to the range of Py_ssize_t.
inline int64_t ToInteger(nb::handle number) {
  const Py_ssize_t value = PyNumber_AsSsize_t(number.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

// The `threads` argument as the library takes it.
inline int ToThreads(nb::handle threads) {
  if (threads.is_none()) return 0;
  const int64_t count = ToInteger(threads);
  if (count < 1) {
    Raise(PyExc_ValueError, "threads is " + ToString(threads) +
                                ", but must be None or at least 1");
  }
  return static_cast<int>(std::min<int64_t>(count, INT_MAX));
}

// Calls `function`, which must not touch Python, without the GIL.
template <typename Function>
auto WithoutGil(Function function) {
  const nb::gil_scoped_release released;
  return function();
}

// Runs Python's signal handlers during a call without the GIL, and cancels the
// call if one raises. Raise(status) then passes that exception on.
inline Progress StopOnSignal() {
  using Clock = std::chrono::steady_clock;
  // Taking the GIL from a busy thread costs 5 ms, so it is done seldom.
  constexpr std::chrono::milliseconds kInterval(50);
  return [next = Clock::time_point(), kInterval](uint64_t done,
                                                 uint64_t total) mutable {
    if (done == total && next == Clock::time_point()) return true;
    const Clock::time_point now = Clock::now();
    if (next == Clock::time_point()) next = now + kInterval;
    if (now < next) return true;
    const nb::gil_scoped_acquire gil;
    if (PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0) return false;
    next = now + kInterval;
    return true;
  };
}

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_CALL_H_
