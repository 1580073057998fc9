// The native half of send, recv and their classes, and dumps_segments.

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ndwire/message.h"
#include "ndwire/stream.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/callbacks.h"
#include "src/bindings/python/delta.h"
#include "src/bindings/python/module.h"
#include "src/bindings/python/options.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

// The channel of a socket's (descriptor, timeout), or of a function that gives
// or takes bytes objects.
class OpenChannel {
 public:
  explicit OpenChannel(nb::handle end) {
    if (!PyTuple_Check(end.ptr())) {
      channel_ = {[end](auto out) { return ReadFrom(end, out); },
                  [end](auto bytes) { return WriteTo(end, bytes); }};
      return;
    }
    std::optional<std::chrono::duration<double>> timeout;
    if (!end[1].is_none()) timeout.emplace(nb::cast<double>(end[1]));
    // Another thread may close the socket, and its number be used again.
    descriptor_ = fcntl(nb::cast<int>(end[0]), F_DUPFD_CLOEXEC, 0);
    if (descriptor_ < 0) Own(PyErr_SetFromErrno(PyExc_OSError));
    channel_ = Channel::FromDescriptor(descriptor_, timeout, [] {
      const nb::gil_scoped_acquire gil;
      return PyErr_CheckSignals() == 0;
    });
  }
  OpenChannel(const OpenChannel&) = delete;
  OpenChannel& operator=(const OpenChannel&) = delete;
  ~OpenChannel() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  const Channel& get() const { return channel_; }

 private:
  int descriptor_ = -1;
  Channel channel_;
};

template <typename T>
T UnwrapReceived(absl::StatusOr<T> result) {
  if (IsEndOfStream(result.status())) {
    Raise(PyExc_EOFError, "the stream has ended");
  }
  return Unwrap(std::move(result));
}

// A read-only buffer that keeps `segment` alive.
nb::object ToMemoryView(const Segment& segment) {
  const Tensor bytes = Unwrap(Tensor::Wrap(
      DType::kUint8, {std::ssize(segment.bytes)}, {},
      static_cast<const void*>(segment.bytes.data()), segment.owner));
  return Own(
      PyMemoryView_FromObject(FromTensor(bytes, Framework::kNumpy).ptr()));
}

// Refuses a second call on an object while the first is without the GIL.
class Exclusive {
 public:
  explicit Exclusive(bool& busy) : busy_(busy) {
    if (busy_) Raise(PyExc_RuntimeError, "another call is using this object");
    busy_ = true;
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() { busy_ = false; }

 private:
  bool& busy_;
};

class PythonDecoder {
 public:
  PythonDecoder(nb::handle framework, nb::handle dtype, nb::handle base,
                nb::handle max_bytes, nb::handle threads, bool chained)
      : framework_(ParseFramework(framework)),
        options_(ToReadOptions(dtype, max_bytes, threads)) {
    // Also for what only Python allocates, such as padded text.
    if (max_bytes.is_none()) options_.max_decoded_bytes = DefaultReceiveLimit();
    ReadOptions with_base = options_;
    with_base.base = ToBase(base);
    decoder_ = Decoder(std::move(with_base), chained ? Decoder::Bases::kPrevious
                                                     : Decoder::Bases::kFixed);
    Check(decoder_.Finish());
  }

  // Gives a (tree, metadata) or None. used() then tells how far it has read.
  nb::object Feed(nb::handle data) {
    const Exclusive exclusive(busy_);
    const BufferView buffer(data, PyBUF_SIMPLE);
    std::span<const std::byte> rest = buffer.span();
    const auto result = WithoutGil([&] { return decoder_.Feed(rest); });
    used_ = buffer.span().size() - rest.size();
    Check(result.status());
    return *result ? ToPython(**result) : nb::none();
  }

  nb::object Receive(nb::handle end) {
    const Exclusive exclusive(busy_);
    const OpenChannel channel(end);
    return ToPython(UnwrapReceived(
        WithoutGil([&] { return decoder_.Receive(channel.get()); })));
  }

  size_t used() const { return used_; }
  uint64_t Wanted() {
    const Exclusive exclusive(busy_);
    return decoder_.wanted();
  }
  void Finish() {
    const Exclusive exclusive(busy_);
    Check(decoder_.Finish());
  }

 private:
  nb::object ToPython(const Received& message) const {
    return nb::make_tuple(FromTree(message.tree, framework_, options_),
                          FromMetadata(message.metadata));
  }

  Framework framework_;
  ReadOptions options_;
  Decoder decoder_;
  size_t used_ = 0;
  bool busy_ = false;
};

class PythonSender {
 public:
  PythonSender(nb::handle codec, nb::handle base, nb::handle threads) {
    WriteOptions options =
        ToWriteOptions(codec, nb::none(), nb::str("little"), threads);
    options.base = ToBase(base);
    sender_ = Sender(std::move(options));
  }

  void Send(nb::handle end, nb::handle object, nb::handle metadata) {
    const Exclusive exclusive(busy_);
    const Metadata given = ToMetadata(metadata);
    const Tree tree = ToTree(object);
    const OpenChannel channel(end);
    Check(WithoutGil([&] { return sender_.Send(channel.get(), tree, given); }));
  }

  void Reset() {
    const Exclusive exclusive(busy_);
    sender_.Reset();
  }

 private:
  Sender sender_;
  bool busy_ = false;
};

void SendTree(nb::handle end, nb::handle object, nb::handle codec,
              nb::handle metadata, nb::handle base, nb::handle byte_order,
              nb::handle threads) {
  WriteOptions options = ToWriteOptions(codec, metadata, byte_order, threads);
  options.base = ToBase(base);
  const Tree tree = ToTree(object);
  const OpenChannel channel(end);
  Check(WithoutGil([&] { return Send(channel.get(), tree, options); }));
}

nb::object ReceiveBytes(nb::handle end, nb::handle max_bytes) {
  const ReadOptions options = ToReadOptions(nb::none(), max_bytes, nb::none());
  const OpenChannel channel(end);
  const Buffer message = UnwrapReceived(
      WithoutGil([&] { return ReceiveEncoded(channel.get(), options); }));
  return ToMemoryView({message.span(), message.owner()});
}

nb::list DumpsSegments(nb::handle object, nb::handle codec, nb::handle metadata,
                       nb::handle byte_order, nb::handle threads) {
  const WriteOptions options =
      ToWriteOptions(codec, metadata, byte_order, threads);
  const Tree tree = ToTree(object);
  nb::list views;
  for (const Segment& segment :
       Unwrap(WithoutGil([&] { return EncodeSegments(tree, options); }))) {
    views.append(ToMemoryView(segment));
  }
  return views;
}

}  // namespace

void DefineStreams(nb::module_& module) {
  using nb::arg;
  using nb::handle;
  module.def("default_receive_limit", &DefaultReceiveLimit);
  module.def("send", &SendTree, arg("end"), arg("tree").none(),
             arg("codec").none(), arg("metadata").none(), arg("base").none(),
             arg("byte_order").none(), arg("threads").none());
  module.def("receive_bytes", &ReceiveBytes, arg("end"),
             arg("max_bytes").none());
  nb::class_<PythonDecoder>(module, "Decoder")
      .def(nb::init<handle, handle, handle, handle, handle, bool>(),
           arg("framework").none(), arg("dtype").none(), arg("base").none(),
           arg("max_bytes").none(), arg("threads").none(), arg("chained"))
      .def("feed", &PythonDecoder::Feed)
      .def("used", &PythonDecoder::used)
      .def("receive", &PythonDecoder::Receive)
      .def("wanted", &PythonDecoder::Wanted)
      .def("finish", &PythonDecoder::Finish);
  nb::class_<PythonSender>(module, "Sender")
      .def(nb::init<handle, handle, handle>(), arg("codec").none(),
           arg("base").none(), arg("threads").none())
      .def("send", &PythonSender::Send, arg("end"), arg("tree").none(),
           arg("metadata").none())
      .def("reset", &PythonSender::Reset);

  module.def("dumps_segments", &DumpsSegments, arg("tree").none(),
             nb::kw_only(), arg("codec") = "raw", arg("metadata") = nb::none(),
             arg("byte_order") = "little", arg("threads") = nb::none(),
             R"(The message of `dumps` as a list of read-only memoryviews.

An array of 64 KiB or more that is stored raw, as all are by default here, is not
copied: its segment is a view of it. It must not change until it has been sent.)");
}

}  // namespace ndwire::python
