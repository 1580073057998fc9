// A Channel over a file descriptor.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <memory>
#include <utility>

#include "ndwire/stream.h"
#include "src/core/status.h"
#include "src/io/file_descriptor.h"

namespace ndwire {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kAskInterval(0.1);

struct Endpoint {
  absl::StatusOr<size_t> Read(std::span<std::byte> out) const {
    const size_t size = std::min(out.size(), kMostPerCall);
    return Transfer(POLLIN, "cannot receive", [&] {
      const ssize_t count = recv(fd, out.data(), size, MSG_DONTWAIT);
      return count < 0 && errno == ENOTSOCK ? read(fd, out.data(), size)
                                            : count;
    });
  }

  absl::Status Write(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const size_t size = std::min(bytes.size(), kMostPerCall);
      const auto call = [&] {
        const ssize_t count =
            send(fd, bytes.data(), size, MSG_DONTWAIT | MSG_NOSIGNAL);
        return count < 0 && errno == ENOTSOCK ? write(fd, bytes.data(), size)
                                              : count;
      };
      NDWIRE_ASSIGN_OR_RETURN(const size_t count,
                              Transfer(POLLOUT, "cannot send", call));
      bytes = bytes.subspan(count);
    }
    return absl::OkStatus();
  }

  // TCP would hold a message's short last write back until the peer has
  // acknowledged the one before, which it may put off for 40 ms. Turning the
  // delay off for a moment sends it.
  void Flush() const {
    int prompt = 0;
    socklen_t size = sizeof(prompt);
    if (getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &prompt, &size) != 0 ||
        prompt != 0) {
      return;
    }
    for (const int value : {1, 0}) {
      setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &value, sizeof(value));
    }
  }

  // Repeats `call` until it has moved some bytes, or found the end.
  template <typename Call>
  absl::StatusOr<size_t> Transfer(int16_t event, const char* what,
                                  Call call) const {
    std::optional<Clock::time_point> since;
    while (true) {
      if (const ssize_t count = call(); count >= 0) return count;
      if (errno != EAGAIN && errno != EINTR) return SystemError(errno, what);
      const Clock::time_point now = Clock::now();
      if (!since) since = now;
      Seconds wait = kAskInterval;
      if (timeout) wait = std::min<Seconds>(wait, *timeout - (now - *since));
      if (wait <= Seconds::zero()) return SystemError(ETIMEDOUT, what);
      pollfd watched = {fd, event, 0};
      const int ready =
          poll(&watched, 1, static_cast<int>(std::ceil(wait.count() * 1000)));
      if (ready < 0 && errno != EINTR) return SystemError(errno, what);
      if (ready <= 0 && keep_waiting && !keep_waiting()) {
        return absl::CancelledError("stopped while waiting for the peer");
      }
    }
  }

  int fd;
  std::optional<Seconds> timeout;
  std::function<bool()> keep_waiting;
};

}  // namespace

Channel Channel::FromDescriptor(int descriptor, std::optional<Seconds> timeout,
                                std::function<bool()> keep_waiting) {
  const auto end = std::make_shared<const Endpoint>(
      Endpoint{descriptor, timeout, std::move(keep_waiting)});
  return {[end](std::span<std::byte> out) { return end->Read(out); },
          [end](std::span<const std::byte> bytes) { return end->Write(bytes); },
          [end] { end->Flush(); }};
}

}  // namespace ndwire
