// Decoder and Receive: bringing a stream's bytes to an Incoming.

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "ndwire/delta.h"
#include "ndwire/stream.h"
#include "src/core/status.h"
#include "src/io/incoming.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/io/snapshot.h"

namespace ndwire {
namespace {

constexpr std::string_view kEndOfStream = "the stream has ended";
// Small parts are read together, and copied to their places.
constexpr size_t kStagedBytes = size_t{16} << 10;
// With less at hand, there is no second chunk for another thread.
constexpr size_t kLeastSharedBytes = size_t{1} << 20;

ReadOptions WithLimit(ReadOptions options) {
  options.max_decoded_bytes = options.max_decoded_bytes
                                  ? MaxDecodedBytes(options)
                                  : DefaultReceiveLimit();
  return options;
}

// Brings bytes to a message until it is complete or they run out.
class Pump {
 public:
  // They are those `at_hand`, and then those of `channel`, if there is one.
  Pump(Incoming& message, ByteSpan at_hand, const Channel* channel)
      : message_(message), at_hand_(at_hand), channel_(channel) {}

  // Gives the errors of the message. No thread works on it afterwards.
  absl::Status Run() {
    const bool shared =
        channel_ != nullptr || at_hand_.size() >= kLeastSharedBytes;
    absl::Status status = Move(/*until_queued=*/shared);
    if (status.ok() && !Finished()) {
      status = message_.queue().Share([&] { return Move(false); });
    }
    // A queued chunk lies before whatever else is wrong.
    NDWIRE_RETURN_IF_ERROR(message_.Drain());
    return status;
  }

  ByteSpan at_hand() const { return at_hand_; }
  // Why the channel gave no more. OK if its stream has ended.
  const absl::Status& interruption() const { return interruption_; }

 private:
  bool Finished() const {
    return message_.done() || (at_hand_.empty() && channel_ == nullptr);
  }

  absl::Status Move(bool until_queued) {
    while (!Finished() && (!until_queued || message_.queue().empty())) {
      const std::span<std::byte> room = message_.room();
      size_t size = 0;
      if (!at_hand_.empty()) {
        size = std::min(room.size(), at_hand_.size());
        std::memcpy(room.data(), at_hand_.data(), size);
        at_hand_ = at_hand_.subspan(size);
      } else if (room.size() >= staged_.size()) {
        size = Read(room);
      } else {
        const auto ahead = std::span(staged_).first(
            std::min<uint64_t>(staged_.size(), message_.least_left()));
        at_hand_ = ahead.first(Read(ahead));
      }
      if (size > 0) NDWIRE_RETURN_IF_ERROR(message_.Add(size));
    }
    return absl::OkStatus();
  }

  size_t Read(std::span<std::byte> out) {
    const absl::StatusOr<size_t> size =
        channel_->read ? channel_->read(out)
                       : absl::InvalidArgumentError("the channel cannot read");
    if (size.ok() && *size > 0 && *size <= out.size()) return *size;
    interruption_ =
        size.value_or(0) == 0
            ? size.status()
            : absl::InvalidArgumentError(
                  "the channel gave more bytes than were asked for");
    channel_ = nullptr;
    return 0;
  }

  Incoming& message_;
  ByteSpan at_hand_;
  const Channel* channel_;
  absl::Status interruption_;
  std::array<std::byte, kStagedBytes> staged_;
};

// Why a message that has no error of its own is not complete.
absl::Status Unfinished(const Incoming& message, const Pump& pump) {
  NDWIRE_RETURN_IF_ERROR(pump.interruption());
  if (message.received() > 0) return message.CutShort();
  return absl::OutOfRangeError({kEndOfStream.data(), kEndOfStream.size()});
}

}  // namespace

uint64_t DefaultReceiveLimit() {
  return std::min(uint64_t{4} << 30, MaxDecodedBytes({}));
}

class Decoder::Impl {
 public:
  Impl(ReadOptions options, Bases bases)
      : options_(WithLimit(std::move(options))),
        bases_(bases),
        failure_(CheckCastType(options_.dtype)) {
    if (bases == Bases::kPrevious &&
        (options_.dtype || options_.device.gpu())) {
      failure_ = absl::InvalidArgumentError(
          "each message is the base of the next, so its arrays cannot be cast "
          "or put on a GPU");
    }
    Restart();
  }

  const absl::Status& failure() const { return failure_; }
  Incoming& message() const { return *message_; }

  absl::StatusOr<std::optional<Received>> Run(Pump& pump) {
    NDWIRE_RETURN_IF_ERROR(failure_);
    failure_ = pump.Run();
    if (failure_.ok() && !message_->done()) return std::nullopt;
    absl::StatusOr<Received> result =
        failure_.ok() ? message_->Result() : failure_;
    Restart();
    if (result.ok() && bases_ == Bases::kPrevious) {
      options_.base = {};
      absl::StatusOr<Base> base =
          previous_.Take(result->tree, options_.threads);
      if (!base.ok()) result = base.status();
      options_.base = std::move(base).value_or(Base());
    }
    if (!IsWrongBase(result.status())) failure_ = result.status();
    NDWIRE_RETURN_IF_ERROR(result.status());
    return *std::move(result);
  }

 private:
  void Restart() {
    message_ = std::make_unique<Incoming>(options_, Incoming::Mode::kDecode);
  }

  ReadOptions options_;
  Bases bases_;
  absl::Status failure_;
  Snapshot previous_;
  std::unique_ptr<Incoming> message_;
};

Decoder::Decoder(ReadOptions options, Bases bases)
    : impl_(std::make_unique<Impl>(std::move(options), bases)) {}
Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;
Decoder::~Decoder() = default;

absl::StatusOr<std::optional<Received>> Decoder::Feed(ByteSpan& bytes) {
  Pump pump(impl_->message(), bytes, nullptr);
  absl::StatusOr<std::optional<Received>> result = impl_->Run(pump);
  bytes = pump.at_hand();
  return result;
}

uint64_t Decoder::wanted() const { return impl_->message().least_left(); }

absl::Status Decoder::Finish() const {
  NDWIRE_RETURN_IF_ERROR(impl_->failure());
  const Incoming& message = impl_->message();
  return message.received() == 0 ? absl::OkStatus() : message.CutShort();
}

absl::StatusOr<Received> Decoder::Receive(const Channel& channel) {
  Pump pump(impl_->message(), {}, &channel);
  NDWIRE_ASSIGN_OR_RETURN(std::optional<Received> result, impl_->Run(pump));
  if (!result) return Unfinished(impl_->message(), pump);
  return *std::move(result);
}

absl::StatusOr<Received> Receive(const Channel& channel,
                                 const ReadOptions& options) {
  return Decoder(options).Receive(channel);
}

bool IsEndOfStream(const absl::Status& status) {
  return absl::IsOutOfRange(status) &&
         std::ranges::equal(status.message(), kEndOfStream);
}

absl::StatusOr<Buffer> ReceiveEncoded(const Channel& channel,
                                      const ReadOptions& options) {
  const ReadOptions limited = WithLimit(options);
  Incoming message(limited, Incoming::Mode::kCollect);
  Pump pump(message, {}, &channel);
  NDWIRE_RETURN_IF_ERROR(pump.Run());
  if (!message.done()) return Unfinished(message, pump);
  return message.collected();
}

}  // namespace ndwire
