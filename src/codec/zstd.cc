#include "src/codec/zstd.h"

#define ZSTD_STATIC_LINKING_ONLY  // For the name of one parameter.
#include <zstd.h>

#include <memory>

#include "absl/strings/str_format.h"

namespace ndwire {

size_t ZstdBound(size_t size) { return ZSTD_compressBound(size); }

absl::StatusOr<size_t> ZstdEncode(std::span<const std::byte> bytes, int level,
                                  std::span<std::byte> out) {
  thread_local std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(
      nullptr, ZSTD_freeCCtx);
  if (!context) context.reset(ZSTD_createCCtx());
  if (!context) return absl::ResourceExhaustedError("zstd: out of memory");
  // Left to itself, zstd picks its match finder by the host's vector
  // instructions, and so writes other bytes on s390x than on x86.
  ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(
      context.get(), ZSTD_c_useRowMatchFinder,
      bytes.size() > 16384 ? ZSTD_ps_enable : ZSTD_ps_disable);
  const size_t size = ZSTD_compress2(context.get(), out.data(), out.size(),
                                     bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("zstd: %s", ZSTD_getErrorName(size)));
  }
  return size;
}

absl::Status ZstdDecode(std::span<const std::byte> frame,
                        std::span<std::byte> out) {
  thread_local std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(
      nullptr, ZSTD_freeDCtx);
  if (!context) context.reset(ZSTD_createDCtx());
  if (!context) return absl::ResourceExhaustedError("zstd: out of memory");
  const size_t size = ZSTD_decompressDCtx(context.get(), out.data(), out.size(),
                                          frame.data(), frame.size());
  if (ZSTD_isError(size) != 0) {
    return absl::DataLossError(
        absl::StrFormat("zstd: %s", ZSTD_getErrorName(size)));
  }
  if (size != out.size()) {
    return absl::DataLossError(absl::StrFormat(
        "the zstd frame holds %d bytes, but %d are needed", size, out.size()));
  }
  return absl::OkStatus();
}

}  // namespace ndwire
