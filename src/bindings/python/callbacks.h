// Reading and writing through Python functions, from a call that has released
// the GIL on this thread.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_CALLBACKS_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_CALLBACKS_H_

#include <algorithm>
#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "src/bindings/python/module.h"

namespace ndwire::python {

inline constexpr size_t kMostPiece = size_t{1} << 20;

// Runs `call` with the GIL. What it raises is left pending, for Raise(status).
template <typename Call>
absl::Status InPython(Call call) {
  const nb::gil_scoped_acquire gil;
  // A signal handler has raised, and the call is ending.
  if (PyErr_Occurred() != nullptr) return absl::CancelledError();
  try {
    call();
    return absl::OkStatus();
  } catch (nb::python_error& error) {
    error.restore();
    return absl::CancelledError();
  }
}

// `read(size)` gives a buffer of at most that size.
inline absl::StatusOr<size_t> ReadFrom(nb::handle read,
                                       std::span<std::byte> out) {
  size_t size = 0;
  absl::Status status = InPython([&] {
    const nb::object data = read(std::min(out.size(), kMostPiece));
    const BufferView bytes(data, PyBUF_SIMPLE);
    size = bytes.span().size();
    std::copy_n(bytes.span().data(), std::min(size, out.size()), out.data());
  });
  if (!status.ok()) return status;
  return size;
}

// `write` takes bytes objects, which it may keep.
inline absl::Status WriteTo(nb::handle write,
                            std::span<const std::byte> bytes) {
  return InPython([&] {
    for (size_t at = 0; at < bytes.size(); at += kMostPiece) {
      write(nb::bytes(&bytes[at], std::min(kMostPiece, bytes.size() - at)));
    }
  });
}

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_CALLBACKS_H_
