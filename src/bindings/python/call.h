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

// Runs Python's signal handlers during a call without the GIL, and calls
// `callback(done, total)` unless it is null or None: at the first report, at
// the end, and now and then between. If either raises, the call is cancelled,
// and Raise(status) passes that exception on. `callback` must outlive the
// result.
inline Progress ToProgress(nb::handle callback = {}) {
  using Clock = std::chrono::steady_clock;
  // Taking the GIL from a busy thread costs 5 ms, so it is done seldom.
  constexpr std::chrono::milliseconds kInterval(50);
  if (callback && callback.is_none()) callback = {};
  if (callback && PyCallable_Check(callback.ptr()) == 0) {
    Raise(PyExc_TypeError, "progress is a " + TypeName(callback) +
                               ", but must be None or take (done, total)");
  }
  return [callback, next = Clock::time_point(), told = ~uint64_t{0}, kInterval](
             uint64_t done, uint64_t total) mutable {
    const bool first = next == Clock::time_point();
    if (!callback && first && done == total) return true;
    const Clock::time_point now = Clock::now();
    if (first) next = now + kInterval;
    const bool news = callback && done != told;
    if (now < next && !(news && (first || done == total))) return true;
    const nb::gil_scoped_acquire gil;
    if (PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0) return false;
    if (news) {
      told = done;
      try {
        callback(done, total);
      } catch (nb::python_error& error) {
        error.restore();
        return false;
      }
    }
    next = Clock::now() + kInterval;
    return true;
  };
}

inline Progress StopOnSignal() { return ToProgress(); }

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_CALL_H_
