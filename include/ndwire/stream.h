// Messages one after another, over sockets, pipes and the like. Chunks are
// coded while others travel, and neither end holds a whole message. The input
// may be untrusted; status.h lists the errors. No class here is thread-safe.

#ifndef NDWIRE_STREAM_H_
#define NDWIRE_STREAM_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "ndwire/buffer.h"
#include "ndwire/options.h"
#include "ndwire/tree.h"

namespace ndwire {

// What ReadOptions::max_decoded_bytes defaults to here, for each message:
// 4 GiB, unless the machine has less memory.
uint64_t DefaultReceiveLimit();

// One end of a stream. Its functions are called on the calling thread only.
struct Channel {
  // Waits for some bytes, and returns how many it has put into the span: 0 at
  // the end of the stream.
  std::function<absl::StatusOr<size_t>(std::span<std::byte>)> read;
  // Takes all of the bytes.
  std::function<absl::Status(std::span<const std::byte>)> write;
  // If set, is called after each message that took several writes.
  std::function<void()> flush;

  // Over a socket, pipe or file, blocking or not, which the caller closes.
  // Short reads and writes and EINTR are handled. A socket raises no SIGPIPE.
  //
  // These two apply to a socket and to anything in non-blocking mode. A peer
  // that stalls for `timeout` gives ETIMEDOUT. While it stalls `keep_waiting`
  // is asked ten times a second, and false gives Cancelled.
  static Channel FromDescriptor(
      int descriptor,
      std::optional<std::chrono::duration<double>> timeout = std::nullopt,
      std::function<bool()> keep_waiting = {});
};

struct Received {
  Tree tree;
  Metadata metadata;
};

// Writes the bytes of Encode. A tree that is refused writes nothing.
absl::Status Send(const Channel& channel, const Tree& tree,
                  const WriteOptions& options = {});

// Reads one message, or one .ndw file that has not been edited, and not a byte
// more. A stream that ends within a message is DataLoss. After a wrong base the
// next message can be read; after any other error within a message it cannot.
absl::StatusOr<Received> Receive(const Channel& channel,
                                 const ReadOptions& options = {});

// Whether Receive found that the stream had ended between two messages. The
// code is then OutOfRange.
bool IsEndOfStream(const absl::Status& status);

// Reads one message whole and does not decode it: for ApplyDelta (delta.h),
// which checks all before it changes anything, or to pass it on. Its frames are
// checked, its chunks are not, and the limit applies to its bytes.
absl::StatusOr<Buffer> ReceiveEncoded(const Channel& channel,
                                      const ReadOptions& options = {});

// Decodes a stream that it is given in pieces of any size. It never waits.
class Decoder {
 public:
  enum class Bases : uint8_t {
    // That of the options, for every message.
    kFixed,
    // That for the first, and then each message for the next, as a Sender
    // writes them. The decoder keeps a copy, and takes no `dtype`.
    kPrevious,
  };

  explicit Decoder(ReadOptions options = {}, Bases bases = Bases::kFixed);
  Decoder(Decoder&&) noexcept;
  Decoder& operator=(Decoder&&) noexcept;
  ~Decoder();

  // Removes from the front of `bytes` all of them, or those up to the end of a
  // message, which it then returns. Every error but a wrong base is final, and
  // is given again by each later call.
  absl::StatusOr<std::optional<Received>> Feed(
      std::span<const std::byte>& bytes);

  // So many bytes, at least 1, can be read for Feed without passing the end of
  // the message.
  uint64_t wanted() const;

  // For when the stream has ended: DataLoss if that is within a message.
  absl::Status Finish() const;

  // As the function Receive, but an error of the channel, such as a timeout,
  // loses nothing: the next call goes on with the same message.
  absl::StatusOr<Received> Receive(const Channel& channel);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Sends each tree as a delta against the one before, of which it keeps a copy,
// so that the caller may change its arrays in place. The first is whole, unless
// the options have a base. Lossy codecs are refused.
class Sender {
 public:
  explicit Sender(WriteOptions options = {});
  Sender(Sender&&) noexcept;
  Sender& operator=(Sender&&) noexcept;
  ~Sender();

  // After an error, the next message is whole.
  absl::Status Send(const Channel& channel, const Tree& tree,
                    const Metadata& metadata = {});
  // Makes the next message whole, as for a receiver that starts anew.
  void Reset();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The other end of a Sender. The caller may change the arrays that it gets.
class Receiver : public Decoder {
 public:
  explicit Receiver(const ReadOptions& options = {})
      : Decoder(options, Bases::kPrevious) {}
};

}  // namespace ndwire

#endif  // NDWIRE_STREAM_H_
