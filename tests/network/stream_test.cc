#include "ndwire/stream.h"

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "ndwire/delta.h"
#include "src/format/descriptor.h"
#include "src/io/file_descriptor.h"
#include "src/io/walker.h"
#include "src/scalar/little_endian.h"
#include "src/simd/checksum.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

// Takes at most `piece` bytes at a time from the front of `rest`.
Channel From(std::string_view& rest, size_t piece = SIZE_MAX) {
  return {.read = [&rest, piece](std::span<std::byte> out) {
    const size_t size = std::min({rest.size(), out.size(), piece});
    std::copy_n(AsBytes(rest).data(), size, out.data());
    rest.remove_prefix(size);
    return size;
  }};
}

absl::StatusOr<Tree> TreeOf(absl::StatusOr<Received> received) {
  if (!received.ok()) return received.status();
  return std::move(received->tree);
}

absl::StatusOr<Tree> ReceiveFrom(std::string_view bytes,
                                 const ReadOptions& options = {}) {
  return TreeOf(Receive(From(bytes), options));
}

// Several chunks, repeated rows and text beside every kind of node.
Tree Large() {
  const Tensor row = RandomTensor(DType::kFloat32, {1, 64});
  return Dict{{{"w", RandomTensor(DType::kBfloat16, {2100, 1000})},
               {"f", RandomTensor(DType::kFloat32, {300, 200}).Transpose()},
               {"rows", Must(row.Broadcast({9000, 64}))},
               {"text", RandomTensor(DType::kString, {500})},
               {"rest", Checkpoint()}}};
}

TEST(StreamTest, CarriesWhatEncodeAndDecodeDo) {
  const Tree tree = Large();
  std::vector<WriteOptions> cases = {
      {.tiles = {{"w", {500, 300}}}},
      {.codec = "raw", .byte_order = std::endian::big, .alignment = 4096}};
  for (const char* codec : kCodecs) cases.push_back({.codec = codec});
  for (WriteOptions& options : cases) {
    const std::string message = Message(tree, options);
    for (const int threads : {1, 3}) {
      SCOPED_TRACE(options.codec + " " + std::to_string(threads));
      std::string sent;
      options.threads = threads;
      ASSERT_TRUE(IsOk(Send({.write = AppendTo(sent)}, tree, options)));
      ASSERT_TRUE(sent == message);
      ASSERT_TRUE(Same(ReceiveFrom(sent, {.threads = threads}), tree));
    }
    const ReadOptions cast = {.dtype = DType::kFloat16};
    ASSERT_TRUE(
        Same(ReceiveFrom(message, cast), Must(Decode(AsBytes(message), cast))));
  }
}

TEST(StreamTest, NeverReadsPastAMessageOrFile) {
  const std::vector<Tree> trees = {Dict(), Checkpoint(), Tensor(), None(),
                                   RandomTensor(DType::kInt8, {70'001})};
  for (const std::string codec : kCodecs) {
    for (const size_t piece : {size_t{1}, size_t{13}, SIZE_MAX}) {
      for (const Tree& tree : trees) {
        for (const std::string& bytes : {Message(tree, {.codec = codec}),
                                         Streamed(tree, {.codec = codec})}) {
          const std::string stream = bytes + "next";
          std::string_view rest = stream;
          ASSERT_TRUE(Same(TreeOf(Receive(From(rest, piece))), tree));
          ASSERT_EQ(rest, "next");
          rest = stream;
          ASSERT_TRUE(std::ranges::equal(
              Must(ReceiveEncoded(From(rest, piece))), AsBytes(bytes)));
          ASSERT_EQ(rest, "next");
        }
      }
    }
  }
}

TEST(StreamTest, TellsACutFromTheEndAndCatchesEveryFlippedBit) {
  EXPECT_TRUE(IsEndOfStream(ReceiveFrom("").status()));
  const Tensor weight = RandomTensor(DType::kBfloat16, {27, 19});
  const Tree tree = List{{weight, weight, RandomTensor(DType::kString, {3})}};
  const WriteOptions raw = {.codec = "raw", .metadata = {{"k", "v"}}};
  for (const std::string& bytes :
       {Message(tree), Message(tree, raw), File(tree)}) {
    for (size_t at = 0; at < bytes.size(); ++at) {
      if (at > 0) {
        ASSERT_TRUE(HasStatus(ReceiveFrom(bytes.substr(0, at)), Code::kDataLoss,
                              "cut short"));
      }
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
      ASSERT_TRUE(HasStatus(ReceiveFrom(damaged), Code::kDataLoss)) << at;
    }
  }
}

TEST(StreamTest, ReportsDamageThatAnotherThreadFinds) {
  std::string message = Message(Large());
  message[message.size() / 2] ^= 1;
  EXPECT_TRUE(HasStatus(ReceiveFrom(message, {.threads = 3}), Code::kDataLoss,
                        "array \"w\": chunk"));
}

TEST(StreamTest, RefusesAHugeClaimByItsDescriptorAlone) {
  Descriptor huge = {.info = {.dtype = DType::kUint8,
                              .shape = {int64_t{5} << 30},
                              .strides = {1},
                              .chunk_shape = {1 << 20}}};
  ASSERT_TRUE(IsOk(CompleteDescriptor(huge)));
  const ByteSpan body = Must(EncodeDescriptor(huge));
  const FrameHead head = {FrameKind::kArray, body.size()};
  std::string claim = Message(Dict());
  claim.resize(8 + head.frame_size());
  StoreFrame(head, body, 8, reinterpret_cast<std::byte*>(&claim[8]));
  EXPECT_TRUE(
      HasStatus(ReceiveFrom(claim), Code::kResourceExhausted, "is 5368709120"));

  const std::string small = Message(RandomTensor(DType::kInt8, {100}));
  EXPECT_TRUE(IsOk(ReceiveFrom(small, {.max_decoded_bytes = 100})));
  EXPECT_TRUE(HasStatus(ReceiveFrom(small, {.max_decoded_bytes = 99}),
                        Code::kResourceExhausted));
  // A frame that claims 512 MiB.
  EXPECT_TRUE(HasStatus(
      ReceiveFrom(small.substr(0, 8) + std::string("\3\0\0\0\x20\0\0\0", 8),
                  {.max_decoded_bytes = 100}),
      Code::kResourceExhausted));
}

// Makes the checksums of a message right again, as far as it can be walked.
void Reseal(std::span<std::byte> message) {
  using enum Walker::Part;
  Index index;
  Walker walker(Header(), index);
  Digest digest;
  std::deque<uint64_t> checksums;
  while (walker.ends() == 0 &&
         walker.size() <= message.size() - walker.offset()) {
    const std::span part = message.subspan(walker.offset(), walker.size());
    if (walker.part() == kFrame) {
      const bool last = walker.head().kind == FrameKind::kEnd;
      checksums.push_back(
          simd::Checksum(part.first(part.size() - 8),
                         last ? digest.value() : walker.offset()));
    } else if (walker.part() == kChunk) {
      checksums.push_back(simd::Checksum(part, walker.chunk()));
    }
    if (walker.part() == kFrame || walker.part() == kChecksum) {
      StoreLittle(checksums.front(), part.last(8).data());
      digest.Add(checksums.front());
      checksums.pop_front();
    }
    if (!walker.Pass(part).ok()) return;
  }
}

TEST(StreamTest, AgreesWithDecodeOnForgedMessages) {
  const Tensor weight = RandomTensor(DType::kBfloat16, {20, 32});
  const Tensor row = RandomTensor(DType::kFloat32, {1, 16});
  const Tree tree = List{{weight, weight, RandomTensor(DType::kString, {3}),
                          Must(row.Broadcast({64, 16}))}};
  const ReadOptions options = {.max_decoded_bytes = 1 << 20, .base = tree};
  std::mt19937 random(1);
  int accepted = 0;
  for (const std::string& message :
       {Message(tree, {.tiles = {{"0", {8, 32}}}}),
        Message(tree, {.base = tree}), Message(weight, {.codec = "q8_0"}),
        Message(Checkpoint())}) {
    for (int i = 0; i < 2000; ++i) {
      std::string forged = message;
      const std::span bytes = std::as_writable_bytes(std::span(forged));
      // Half of them in the first descriptor.
      const size_t at = 8 + random() % (i % 2 == 0 ? 120 : bytes.size() - 8);
      bytes[at] ^= std::byte{1} << random() % 8;
      Reseal(bytes);
      std::string_view rest = forged;
      const absl::StatusOr<Tree> found = TreeOf(Receive(From(rest), options));
      const absl::StatusOr<Tree> expected = Decode(
          bytes.first(bytes.size() - (found.ok() ? rest.size() : 0)), options);
      ASSERT_EQ(found.ok(), expected.ok())
          << at << " " << found.status() << " " << expected.status();
      if (!found.ok()) continue;
      ++accepted;
      ASSERT_TRUE(Same(found, *expected)) << at;
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST(DecoderTest, TakesPiecesOfAnySize) {
  const std::vector<Tree> trees = {Checkpoint(), Large(), Dict()};
  std::string stream;
  for (const Tree& tree : trees) stream += Message(tree);
  std::mt19937 random(1);
  for (const size_t largest :
       {size_t{40}, size_t{100'000}, 9 * stream.size()}) {
    Decoder decoder({.threads = 3});
    size_t count = 0;
    for (ByteSpan rest = AsBytes(stream); !rest.empty();) {
      ByteSpan piece = rest.first(std::min(rest.size(), random() % largest));
      rest = rest.subspan(piece.size());
      while (!piece.empty()) {
        if (const std::optional<Received> found = Must(decoder.Feed(piece))) {
          ASSERT_TRUE(Same(found->tree, trees.at(count++)));
        }
      }
    }
    EXPECT_EQ(count, trees.size());
    EXPECT_TRUE(IsOk(decoder.Finish()));
  }
}

TEST(SenderTest, SendsChangesAndSurvivesAWrongBase) {
  const Tensor weight = RandomTensor(DType::kBfloat16, {2100, 1000});
  const Tree tree = List{{weight, weight, Checkpoint()}};
  Sender sender;
  Receiver receiver;
  const auto next = [&] {
    weight.mutable_data()[1000] ^= std::byte{1};
    std::string sent;
    EXPECT_TRUE(IsOk(sender.Send({.write = AppendTo(sent)}, tree)));
    return sent;
  };
  for (int step = 0; step < 3; ++step) {
    const std::string sent = next();
    EXPECT_EQ(sent.size() < weight.size_bytes() / 100, step > 0);
    std::string_view rest = sent;
    ASSERT_TRUE(Same(TreeOf(receiver.Receive(From(rest))), tree));
  }
  next();  // Lost.
  std::string stream = next();
  sender.Reset();
  stream += next();
  std::string_view rest = stream;
  EXPECT_TRUE(IsWrongBase(receiver.Receive(From(rest)).status()));
  EXPECT_TRUE(Same(TreeOf(receiver.Receive(From(rest))), tree));
}

TEST(ChannelTest, OutlastsSignalsOnSocketsAndPipes) {
  struct sigaction action = {};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);
  const Tree tree = Large();
  for (const bool is_socket : {true, false}) {
    std::array<int, 2> ends;
    ASSERT_EQ(is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data())
                        : pipe(ends.data()),
              0);
    const FileDescriptor in(ends[0]);
    std::atomic<bool> received = false;
    std::thread sender([&] {
      const FileDescriptor out(ends[1]);
      EXPECT_TRUE(IsOk(Send(Channel::FromDescriptor(out.get()), tree)));
    });
    std::thread pest([&, one = pthread_self(), other = sender.native_handle()] {
      for (; !received; usleep(200)) {
        pthread_kill(one, SIGUSR1);
        pthread_kill(other, SIGUSR1);
      }
    });
    const Channel channel = Channel::FromDescriptor(in.get());
    const absl::StatusOr<Received> found = Receive(channel);
    EXPECT_TRUE(IsEndOfStream(Receive(channel).status()));
    received = true;
    pest.join();
    sender.join();
    EXPECT_TRUE(Same(TreeOf(found), tree));
  }
}

TEST(ChannelTest, GivesErrnoForATimeoutAndForAClosedPeer) {
  std::array<int, 2> ends;
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const FileDescriptor near(ends[0]);
  const Channel channel =
      Channel::FromDescriptor(near.get(), std::chrono::milliseconds(1));
  EXPECT_EQ(ErrnoOf(Receive(channel).status()), ETIMEDOUT);
  EXPECT_EQ(ErrnoOf(Send(channel, Large())), ETIMEDOUT);
  close(ends[1]);
  EXPECT_NE(ErrnoOf(Send(channel, Checkpoint())), 0);
}

}  // namespace
}  // namespace ndwire
