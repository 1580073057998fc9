// What the objects that serve libzip's calls share.

#ifndef NDWIRE_SRC_INTEROP_ZIP_CALLBACK_H_
#define NDWIRE_SRC_INTEROP_ZIP_CALLBACK_H_

#include <zip.h>

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace ndwire::zip {

using Handle = std::unique_ptr<zip_t, decltype(&zip_discard)>;

class Callback {
 public:
  Callback() { zip_error_init(&error_); }
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;
  virtual ~Callback() { zip_error_fini(&error_); }

  // This must outlive the result, which is null if memory has run out.
  zip_source_t* NewSource() {
    return zip_source_function_create(Call, this, &error_);
  }

  // Opens the zip file that this stands for.
  absl::StatusOr<Handle> Open(int flags) {
    zip_source_t* const source = NewSource();
    zip_t* const zip = zip_open_from_source(source, flags, &error_);
    if (zip != nullptr) return Handle(zip, zip_discard);
    zip_source_free(source);
    return Explain(&error_);
  }

  const absl::Status& failure() const { return failure_; }

  // Why a call failed with `error`.
  absl::Status Explain(zip_error_t* error) const {
    if (!failure_.ok()) return failure_;
    const int code = zip_error_code_zip(error);
    if (code == ZIP_ER_NOZIP) {
      return absl::DataLossError(
          "cut short or damaged: it starts as a zip file, but does not end "
          "with the list of its entries");
    }
    return {code == ZIP_ER_MEMORY ? absl::StatusCode::kResourceExhausted
                                  : absl::StatusCode::kDataLoss,
            absl::StrCat("zip: ", zip_error_strerror(error))};
  }

 protected:
  // As zip_source_function(3) describes.
  virtual zip_int64_t Serve(zip_source_cmd_t command, void* data,
                            zip_uint64_t size) = 0;

  // `result`, or the sign of an error.
  zip_int64_t Answer(absl::Status status, zip_uint64_t result) {
    if (status.ok()) return static_cast<zip_int64_t>(result);
    failure_ = std::move(status);
    zip_error_set(&error_, ZIP_ER_INTERNAL, 0);
    return -1;
  }

  zip_int64_t Seek(zip_uint64_t& position, zip_uint64_t end, void* data,
                   zip_uint64_t size) {
    const zip_int64_t target =
        zip_source_seek_compute_offset(position, end, data, size, &error_);
    if (target < 0) return -1;
    position = target;
    return 0;
  }

  static zip_int64_t Stat(zip_uint64_t size, void* data) {
    auto* const stat = static_cast<zip_stat_t*>(data);
    zip_stat_init(stat);
    stat->valid = ZIP_STAT_SIZE;
    stat->size = size;
    return sizeof(*stat);
  }

 private:
  static zip_int64_t Call(void* self, void* data, zip_uint64_t size,
                          zip_source_cmd_t command) {
    auto* const callback = static_cast<Callback*>(self);
    return command == ZIP_SOURCE_ERROR
               ? zip_error_to_data(&callback->error_, data, size)
               : callback->Serve(command, data, size);
  }

  zip_error_t error_;
  absl::Status failure_;
};

}  // namespace ndwire::zip

#endif  // NDWIRE_SRC_INTEROP_ZIP_CALLBACK_H_
