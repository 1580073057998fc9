// ndwire reports every failure as an absl::Status, and never throws.
//
//   DataLoss           The input is damaged, cut short or of no known format.
//   Unimplemented      It is sound, but needs a newer ndwire.
//   ResourceExhausted  It passes a limit, or memory ran out.
//   NotFound           No array has that name.
//   InvalidArgument    The call is wrong.
//   Cancelled          A progress callback asked to stop.
//
// delta.h adds IsWrongBase, and stream.h IsEndOfStream.
//
// A failed system call has the code that Abseil gives its errno, which may be
// one of these: ask ErrnoOf first.

#ifndef NDWIRE_STATUS_H_
#define NDWIRE_STATUS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace ndwire {

// The errno of the system call that caused `status`, or 0.
int ErrnoOf(const absl::Status& status);

// `text` with control characters, backslashes and invalid UTF-8 escaped, so
// that a terminal shows it and does nothing else.
std::string Printable(std::string_view text);

}  // namespace ndwire

#endif  // NDWIRE_STATUS_H_
